package bind

import (
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var primitives = map[string]*types.Type{
	"BOOLEAN": types.Boolean, "INT": types.Int, "INTEGER": types.Int, "BIGINT": types.BigInt,
	"DOUBLE": types.Double, "STRING": types.String, "VARCHAR": types.String, "BYTES": types.Bytes,
	"DATE": types.Date, "TIME": types.Time, "TIMESTAMP": types.Timestamp,
}

// typeAliases are the names of other databases. A type from CREATE TYPE goes before them.
var typeAliases = map[string]*types.Type{
	"BOOL": types.Boolean, "TINYINT": types.Int, "SMALLINT": types.Int, "INT2": types.Int, "INT4": types.Int, "INT8": types.BigInt,
	"FLOAT": types.Double, "REAL": types.Double, "FLOAT4": types.Double, "FLOAT8": types.Double, "NUMERIC": types.Decimal(38, 9),
	"TEXT": types.String, "BYTEA": types.Bytes, "VARBINARY": types.Bytes, "TIMESTAMPTZ": types.Timestamp, "TIMESTAMP_LTZ": types.Timestamp,
}

// castType is Type for the target of a cast, where NUMERIC without a precision keeps all digits of an exact number.
func castType(node *syntax.Type, from *types.Type, catalog *pb.Catalog) (*types.Type, error) {
	if exact := function.AsDecimal(from); node.Name == "NUMERIC" && exact.Kind == types.KindDecimal && catalog.GetTypes()[node.Name] == nil {
		return exact, nil
	}
	return Type(node, catalog)
}

// IsPrimitive reports whether name is that of a built-in type.
func IsPrimitive(name string) bool { return primitives[name] != nil }

// Type resolves a written type, expanding the names that CREATE TYPE defined.
func Type(node *syntax.Type, catalog *pb.Catalog) (*types.Type, error) {
	r := typeResolver{catalog: catalog}
	return r.resolve(node, 0)
}

// typeResolver counts what it builds, since named types that use each other can grow exponentially.
type typeResolver struct {
	catalog *pb.Catalog
	members int
}

func (r *typeResolver) resolve(node *syntax.Type, depth int) (*types.Type, error) {
	switch node.Kind {
	case syntax.DecimalType:
		return decimalType(node)
	case syntax.ArrayType:
		element, err := r.resolve(node.Element, depth+1)
		return types.Array(element), err
	case syntax.MapType:
		key, err := r.resolve(node.Key, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := r.resolve(node.Element, depth+1)
		return types.Map(key, value), err
	case syntax.StructType:
		return r.structType(node, depth)
	default:
		t, err := r.named(node)
		if err != nil {
			return nil, err
		}
		return t, r.count(node, t, depth)
	}
}

func (r *typeResolver) named(node *syntax.Type) (*types.Type, error) {
	if t := primitives[node.Name]; t != nil {
		return t, nil
	}
	if t := r.catalog.GetTypes()[node.Name]; t != nil {
		return types.FromProto(t), nil
	}
	if t := typeAliases[node.Name]; t != nil {
		return t, nil
	}
	known := append(slices.Sorted(maps.Keys(primitives)), slices.Sorted(maps.Keys(r.catalog.GetTypes()))...)
	return nil, syntax.Errorf(node, "unknown type %s", node.Name).
		Suggest("use a built-in type, or define it with CREATE TYPE").SuggestNearest(node.Name, known)
}

func (r *typeResolver) count(node *syntax.Type, t *types.Type, depth int) error {
	if depth > limits.ValueDepth {
		return syntax.Errorf(node, "the type is nested more than %d levels deep", limits.ValueDepth)
	}
	if r.members++; r.members > limits.TypeMembers {
		return syntax.Errorf(node, "the type has more than %d members", limits.TypeMembers)
	}
	for _, child := range t.Children() {
		if err := r.count(node, child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *typeResolver) structType(node *syntax.Type, depth int) (*types.Type, error) {
	fields := make([]types.Field, len(node.Fields))
	seen := map[string]bool{}
	for i, f := range node.Fields {
		if seen[f.Name.Value] {
			return nil, syntax.Errorf(f.Name, "the STRUCT has two fields named %s", f.Name.Value).Suggest("rename one")
		}
		seen[f.Name.Value] = true
		t, err := r.resolve(f.Type, depth+1)
		if err != nil {
			return nil, err
		}
		fields[i] = types.Field{Name: f.Name.Value, Type: t}
	}
	return types.Struct(fields...), nil
}

func decimalType(node *syntax.Type) (*types.Type, error) {
	if node.Precision < 1 || node.Precision > limits.DecimalDigits {
		return nil, syntax.Errorf(node, "a DECIMAL's precision must be from 1 to %d, not %d", limits.DecimalDigits, node.Precision)
	}
	if node.Scale < 0 || node.Scale > node.Precision {
		return nil, syntax.Errorf(node, "a DECIMAL's scale must be from 0 to its precision, %d, not %d", node.Precision, node.Scale).
			Suggest("the precision counts all digits, and the scale those after the point")
	}
	return types.Decimal(node.Precision, node.Scale), nil
}
