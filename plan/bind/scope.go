package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/function/user"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The columns that every record has, and those of a windowed one.
const (
	rowTime      = "ROWTIME"
	rowPartition = "ROWPARTITION"
	rowOffset    = "ROWOFFSET"
	windowStart  = "WINDOWSTART"
	windowEnd    = "WINDOWEND"
)

func isBound(name string) bool { return name == windowStart || name == windowEnd }

// isReserved reports whether name is that of a pseudo column or a window bound.
func isReserved(name string) bool {
	return name == rowTime || name == rowPartition || name == rowOffset || isBound(name)
}

// binder holds what is shared by all parts of one statement.
type binder struct {
	catalog *pb.Catalog
	options Options
	columns []logical.Column // by id
	sources []*pb.Source
	// written remembers where each reference to a column stands in the text.
	written  map[*pb.Expr]syntax.Node
	repeated int // see repeat
	// bound has the expressions that are bound ahead of their clause, and correlation is that of the subquery being tested.
	bound       map[syntax.Expr]*pb.Expr
	correlation *correlation
	// with is the innermost WITH entry in sight, and expanded the bytes of SQL that uses of such entries stand for.
	with     *commonTable
	expanded int
	// views are those read so far, and openViews those around the SELECT that is being bound.
	views, openViews []*pb.View
	// functions are those that the statement can call. called are the user's that it has called so far, and inlinedTerms what their bodies have added.
	functions    user.Table
	called       []*pb.Function
	inlinedTerms int
	// subqueries counts those around the SELECT that is being bound.
	subqueries int
	// nesting is the SELECT that is being bound, and overs is set while the items of one with OVER are.
	nesting   *nesting
	overs     *overs
	overKinds overKinds
	// branches are the SELECTs of each UNION so far.
	branches []*syntax.Select
	// keys is set if the parameters of a pull query only say which keys of a table to look up.
	keys *KeyTemplate
}

func newBinder(catalog *pb.Catalog, options Options) *binder {
	return &binder{catalog: catalog, functions: catalog.GetFunctions(), options: options, written: map[*pb.Expr]syntax.Node{}, bound: map[syntax.Expr]*pb.Expr{}}
}

func (b *binder) newColumn(name string, t *types.Type) logical.Column {
	column := logical.Column{ID: logical.ID(len(b.columns)), Name: name, Type: t}
	b.columns = append(b.columns, column)
	return column
}

func (b *binder) newBounds() []logical.Column {
	return []logical.Column{b.newColumn(windowStart, types.BigInt), b.newColumn(windowEnd, types.BigInt)}
}

// field is a column under the name by which SQL refers to it.
type field struct {
	name   string
	column logical.Column
	owner  *input // nil for a column that a join makes
}

// input is one entry of FROM or JOIN.
type input struct {
	alias  string
	at     syntax.Node
	source *pb.Source
	// Header columns come last among the values.
	keys, bounds, values, pseudo []field
	byName                       map[string]field
	// derived marks a subquery. Its source has no topic, and listed is its select list.
	derived bool
	listed  []field
	// stored is set if a pull query reads a table's stored rows, and says which.
	stored *pb.PullPlan
}

// label names one of the input's columns. In a join, that name tells the source.
func (in *input) label(name string, joined bool) string {
	if joined {
		return in.alias + "_" + name
	}
	return name
}

// scope is the names that the expressions of one SELECT can see.
type scope struct {
	inputs []*input
	// syntheticKeys are the parts of a join's key that have no column to name them by.
	syntheticKeys []field
	shared        []sharedColumn
}

func (s *scope) joined() bool { return len(s.inputs) > 1 }

func (s *scope) input(alias string, at syntax.Node) (*input, error) {
	var aliases []string
	for _, in := range s.inputs {
		if in.alias == alias {
			return in, nil
		}
		aliases = append(aliases, in.alias)
	}
	err := syntax.Errorf(at, "%s is not a stream, table or alias that this part of the query can see", alias)
	for _, in := range s.inputs {
		if in.source.Name == alias {
			return nil, err.Suggest("write its alias, %s", in.alias)
		}
		if f, ok := in.byName[alias]; ok && f.column.Type.Kind == types.KindStruct {
			return nil, err.Suggest("to read a field of the column %s, write -> in place of the dot", alias)
		}
	}
	if len(aliases) > 0 {
		_ = err.Suggest("use %s", lists.Words(aliases, "or"))
	}
	return nil, err
}

// checkQualifiers reports an unknown source in e. That is the graver mistake, so it comes before any about columns.
func (s *scope) checkQualifiers(e syntax.Expr) (err error) {
	syntax.Walk(e, func(e syntax.Expr) bool {
		if ref, ok := e.(*syntax.ColumnRef); ok && ref.Source != "" && err == nil {
			_, err = s.input(ref.Source, ref)
		}
		return err == nil
	})
	return err
}

// named returns the columns of that name in all inputs.
func (s *scope) named(name string) []field {
	var found []field
	for _, in := range s.inputs {
		if f, ok := in.byName[name]; ok {
			found = append(found, f)
		}
	}
	return found
}

func (s *scope) resolve(ref *syntax.ColumnRef, clause string) (field, error) {
	if ref.Source != "" {
		in, err := s.input(ref.Source, ref)
		if err != nil {
			return field{}, err
		}
		if f, ok := in.byName[ref.Name]; ok {
			return f, nil
		}
		return field{}, unknownColumn(ref, clause, []*input{in})
	}
	found := s.visible(ref.Name)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return field{}, syntax.Errorf(ref, "the column %s is ambiguous: several sources have it", syntax.Format(ref)).Of(pb.SqlError_KIND_AMBIGUOUS_COLUMN).
			Suggest("write %s", lists.Words(lists.Map(found, field.qualified), "or"))
	}
	if i := slices.IndexFunc(s.syntheticKeys, func(f field) bool { return f.name == ref.Name }); i >= 0 {
		return s.syntheticKeys[i], nil
	}
	return field{}, unknownColumn(ref, clause, s.inputs)
}

func unknownColumn(ref *syntax.ColumnRef, clause string, inputs []*input) error {
	if clause == withoutFrom {
		return syntax.Errorf(ref, "%s is a column's name, but the SELECT has no FROM", syntax.Format(ref)).
			Suggest("add one, or put text in single quotes")
	}
	if len(inputs) == 0 {
		return syntax.Errorf(ref, "%s is a column's name, but only constants can stand here", syntax.Format(ref)).
			Suggest("text goes in single quotes")
	}
	var sources, known []string
	for _, in := range inputs {
		sources = append(sources, in.source.Name)
		known = append(known, slices.Sorted(maps.Keys(in.byName))...)
	}
	err := syntax.Errorf(ref, "unknown column %s in %s", syntax.Format(ref), clause).Of(pb.SqlError_KIND_UNKNOWN_COLUMN)
	if isBound(ref.Name) {
		return err.Suggest("only a windowed source, or a query with a WINDOW clause, has window bounds")
	}
	for _, name := range known {
		if strings.EqualFold(name, ref.Name) {
			return err.Suggest("write %s: quoted names keep their case", syntax.QuoteName(name))
		}
	}
	if i := slices.IndexFunc(inputs, func(in *input) bool { return in.derived }); i >= 0 {
		return err.Suggest("%s has only the columns that it selects", inputs[i].alias).SuggestNearest(ref.Name, known)
	}
	return err.Suggest("DESCRIBE lists the columns of %s", lists.Words(sources, "and")).SuggestNearest(ref.Name, known)
}

// owners returns the inputs whose columns e reads.
func (s *scope) owners(e *pb.Expr) []*input {
	reads := map[logical.ID]bool{}
	for _, id := range logical.Reads(e) {
		reads[id] = true
	}
	return slices.DeleteFunc(slices.Clone(s.inputs), func(in *input) bool {
		for _, f := range in.byName {
			if reads[f.column.ID] {
				return false
			}
		}
		return true
	})
}

// qualified spells the column as SQL, with its source.
func (f field) qualified() string {
	if f.owner == nil {
		return syntax.QuoteName(f.name)
	}
	return syntax.QuoteName(f.owner.alias) + "." + syntax.QuoteName(f.name)
}

// spelled is the column as a message should write it.
func (f field) spelled(joined bool) string {
	if joined {
		return f.qualified()
	}
	return syntax.QuoteName(f.name)
}

func columnsOf(fields []field) []logical.Column {
	return lists.Map(fields, func(f field) logical.Column { return f.column })
}
