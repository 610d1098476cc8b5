package metastore

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// schemaFiles has a file for each cluster version below Version, which lists all that its nodes
// know of a Command. So a field that is added later needs no mark to be kept from them.
//
//go:embed schemas
var schemaFiles embed.FS

// schema has the numbers of each message's fields and of each enum's values.
type schema map[protoreflect.FullName][]string

var schemas = sync.OnceValue(func() map[uint32]schema {
	all := map[uint32]schema{}
	for version := uint32(firstVersion); version < Version; version++ {
		text, err := schemaFiles.ReadFile(fmt.Sprintf("schemas/v%d.txt", version))
		if err != nil {
			panic(err)
		}
		all[version] = schema{}
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); words[0] != "#" {
				all[version][protoreflect.FullName(words[0])] = words[1:]
			}
		}
	}
	return all
})

func (s schema) has(name protoreflect.FullName, number int32) bool {
	return slices.Contains(s[name], fmt.Sprint(number))
}

// tooNew describes a part of a command that nodes of a cluster version do not know, or is empty if there is none.
func tooNew(command *pb.Command, version uint32) (part string) {
	if version >= Version || command == nil {
		return ""
	}
	known := schemas()[version]
	_ = protorange.Options{Stable: true}.Range(command.ProtoReflect(), func(path protopath.Values) error {
		if part = known.lacks(path, version); part != "" {
			return protorange.Terminate
		}
		return nil
	}, nil)
	return part
}

// lacks describes the value at the end of a path if nodes of this schema and version would drop or misread it.
func (s schema) lacks(path protopath.Values, version uint32) string {
	last := path.Index(-1)
	field := last.Step.FieldDescriptor()
	if field != nil && !s.has(field.ContainingMessage().FullName(), int32(field.Number())) {
		return "the field " + string(field.FullName())
	}
	switch value := last.Value.Interface().(type) {
	case protoreflect.Message:
		if plan, ok := value.Interface().(*pb.Plan); ok && plan.GetVersion() > version {
			return fmt.Sprintf("its plan of version %d", plan.Version)
		}
	case protoreflect.EnumNumber:
		if field == nil { // It is an element of a list or a map.
			field = path.Index(-2).Step.FieldDescriptor()
		}
		if field.IsMap() {
			field = field.MapValue()
		}
		if enum := field.Enum().FullName(); !s.has(enum, int32(value)) {
			return fmt.Sprintf("the value %d of %s", value, enum)
		}
	}
	return ""
}
