package plan

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var pseudoColumns = []string{"ROWTIME", "ROWPARTITION", "ROWOFFSET", "WINDOWSTART", "WINDOWEND"}

// IsPseudoColumn reports whether a name is one that every source has, so that no column can take it.
func IsPseudoColumn(name string) bool { return slices.Contains(pseudoColumns, name) }

var roles = map[syntax.ColumnRole]pb.Column_Role{
	syntax.KeyColumn:        pb.Column_ROLE_KEY,
	syntax.PrimaryKeyColumn: pb.Column_ROLE_KEY,
	syntax.HeadersColumn:    pb.Column_ROLE_HEADERS,
	syntax.HeaderColumn:     pb.Column_ROLE_HEADER,
}

func isHeader(column *pb.Column) bool {
	return column.GetRole() == pb.Column_ROLE_HEADERS || column.GetRole() == pb.Column_ROLE_HEADER
}

func columnNames(columns []*pb.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.GetName()
	}
	return names
}

// columnSet collects a source's columns and refuses those that clash.
type columnSet struct {
	columns    []*pb.Column
	names      map[string]bool
	headerKeys map[string]bool
	allHeaders bool
}

func newColumnSet() *columnSet {
	return &columnSet{names: map[string]bool{}, headerKeys: map[string]bool{}}
}

func (s *columnSet) add(at syntax.Node, column *pb.Column) error {
	name := column.GetName()
	switch role := column.GetRole(); {
	case IsPseudoColumn(name):
		return syntax.Errorf(at, "%s is reserved for a pseudo column, so no column can have that name", name)
	case s.names[name]:
		return syntax.Errorf(at, "there is already a column named %s", syntax.QuoteName(name))
	case isHeader(column) && s.allHeaders:
		return syntax.Errorf(at, "there is already a HEADERS column, which holds every header").Suggest("use one HEADERS column, or only HEADER('key') columns")
	case role == pb.Column_ROLE_HEADERS && len(s.headerKeys) > 0:
		return syntax.Errorf(at, "a HEADERS column cannot stand beside HEADER('key') columns").Suggest("use one or the other")
	case role == pb.Column_ROLE_HEADER && s.headerKeys[column.GetHeader()]:
		return syntax.Errorf(at, "there is already a column for HEADER(%s)", syntax.QuoteString(column.GetHeader()))
	case role == pb.Column_ROLE_HEADER:
		s.headerKeys[column.GetHeader()] = true
	case role == pb.Column_ROLE_HEADERS:
		s.allHeaders = true
	}
	s.names[name] = true
	s.columns = append(s.columns, column)
	return nil
}

// declare resolves column declarations and adds them to the set.
func (c *compiler) declare(set *columnSet, kind syntax.SourceKind, defs []*syntax.ColumnDef) error {
	for _, def := range defs {
		t, err := bind.Type(def.Type, c.catalog)
		if err != nil {
			return err
		}
		column := &pb.Column{Name: def.Name.Value, Type: t.Proto(), Role: roles[def.Role], Header: def.HeaderKey}
		switch {
		case def.Role == syntax.KeyColumn && kind == syntax.Table:
			return syntax.Errorf(def, "a table's key identifies its rows, so it is a PRIMARY KEY").Suggest("write PRIMARY KEY in place of KEY")
		case def.Role == syntax.PrimaryKeyColumn && kind == syntax.Stream:
			return syntax.Errorf(def, "a stream's keys can repeat, so it has no PRIMARY KEY").Suggest("write KEY in place of PRIMARY KEY")
		case def.Role == syntax.HeadersColumn && !t.Equal(types.Headers):
			return syntax.Errorf(def.Type, "a HEADERS column must be of type %s, not %s", types.Headers, t)
		case def.Role == syntax.HeaderColumn && !t.Equal(types.Bytes):
			return syntax.Errorf(def.Type, "a HEADER column must be of type BYTES, not %s", t).Suggest("convert it in a query with FROM_BYTES")
		case isHeader(column):
			if err := c.settings.require(allowHeaders, def, "the use of header columns"); err != nil {
				return err
			}
		}
		if err := set.add(def, column); err != nil {
			return err
		}
	}
	return nil
}

// declarations spells columns as SQL, with named types expanded.
func declarations(kind syntax.SourceKind, columns []*pb.Column) ([]*syntax.ColumnDef, error) {
	var defs []*syntax.ColumnDef
	for _, column := range columns {
		t, err := syntax.ParseType(types.FromProto(column.GetType()).String())
		if err != nil {
			return nil, err
		}
		def := &syntax.ColumnDef{Name: syntax.Name{Value: column.GetName()}, Type: t, HeaderKey: column.GetHeader()}
		switch role := column.GetRole(); {
		case role == pb.Column_ROLE_KEY && kind == syntax.Table:
			def.Role = syntax.PrimaryKeyColumn
		case role == pb.Column_ROLE_KEY:
			def.Role = syntax.KeyColumn
		case role == pb.Column_ROLE_HEADERS:
			def.Role = syntax.HeadersColumn
		case role == pb.Column_ROLE_HEADER:
			def.Role = syntax.HeaderColumn
		}
		defs = append(defs, def)
	}
	return defs, nil
}
