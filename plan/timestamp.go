package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// nameInString reads a name that a property's string gives, where a reserved word needs no quotes.
func nameInString(text string) string {
	name, err := syntax.ParseName(text)
	if err != nil {
		return strings.ToUpper(strings.TrimSpace(text))
	}
	return name
}

// readTimestamp checks TIMESTAMP and TIMESTAMP_FORMAT against the columns.
func (d *definition) readTimestamp() error {
	p, pattern := d.with["TIMESTAMP"], d.with["TIMESTAMP_FORMAT"]
	if p == nil {
		if pattern != nil {
			return syntax.Errorf(pattern, "TIMESTAMP_FORMAT needs a TIMESTAMP property that names a STRING column")
		}
		return nil
	}
	t, err := d.findTimestamp(p.Value)
	if err != nil {
		return err
	}
	switch name := TimestampName(d.source); {
	case t.Kind == types.KindString && pattern == nil:
		// It holds ISO 8601.
	case t.Kind == types.KindString:
		if _, err := javatime.Compile(pattern.Value.Text); err != nil {
			return syntax.Errorf(pattern.Value, "bad TIMESTAMP_FORMAT: %w", err)
		}
	case t.Kind != types.KindBigInt && t.Kind != types.KindTimestamp:
		return syntax.Errorf(p, "the timestamp column %s is of type %s, but must be a BIGINT, a TIMESTAMP, or a STRING", name, t)
	case pattern != nil:
		return syntax.Errorf(pattern, "TIMESTAMP_FORMAT is only for a STRING column, and %s is a %s", name, t).Suggest("remove it")
	}
	d.source.TimestampPattern = d.with.text("TIMESTAMP_FORMAT")
	return nil
}

// findTimestamp resolves a column, or a path such as 'source->ts_ms' or 'source.ts_ms', and returns its type.
func (d *definition) findTimestamp(value *syntax.Literal) (*types.Type, error) {
	t, owner := types.Struct(lists.Map(d.source.GetColumns(), fieldOf)...), "column of "+describe(d.source)
	path := []string{value.Text}
	if t.FieldIndex(nameInString(value.Text)) < 0 {
		if path = strings.Split(value.Text, "->"); len(path) == 1 && !strings.HasSuffix(value.Text, "`") {
			path = strings.Split(value.Text, ".")
		}
	}
	for step, text := range path {
		name, names := nameInString(text), lists.Map(t.Fields, func(f types.Field) string { return f.Name })
		i := slices.Index(names, name)
		switch {
		case i < 0:
			return nil, suggestName(syntax.Errorf(value, "TIMESTAMP names %s, which is not a %s", syntax.QuoteName(name), owner), name, names)
		case step == 0:
			d.source.TimestampColumn = name
		default:
			d.source.TimestampMembers = append(d.source.TimestampMembers, int32(i))
		}
		t, owner = t.Fields[i].Type, "field of "+syntax.QuoteName(name)
	}
	return t, nil
}

// TimestampName spells the column or field that gives a source's time, or returns "".
func TimestampName(source *pb.Source) string {
	name := source.GetTimestampColumn()
	t := types.Struct(lists.Map(source.GetColumns(), fieldOf)...)
	member := int32(t.FieldIndex(name))
	for _, next := range source.GetTimestampMembers() {
		t, member = t.Fields[member].Type, next
		name += "->" + t.Fields[member].Name
	}
	return name
}

func describeTimestamp(source *pb.Source) string { return cmp.Or(TimestampName(source), "none") }
