package bind

import (
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The columns that CHANGES adds. A star selects only the first.
const (
	changeType  = "CHANGE_TYPE"
	previousRow = "PREVIOUS"
)

// changes binds CHANGES(table): a stream with the table's key and columns.
func (b *binder) changes(at *syntax.Relation, joined bool) (*input, relation, error) {
	if derived := at.Subquery != nil || b.with.find(at.Name.Value) != nil || b.catalog.GetViews()[at.Name.Value] != nil; derived && b.options.Kind == Pull {
		return nil, relation{}, syntax.Errorf(at, "a pull query reads CHANGES from a table's topic, and a view or a subquery has none").
			Suggest("add EMIT CHANGES, or store it with CREATE TABLE ... AS SELECT")
	}
	in, r, err := b.wholeTable(at, joined)
	if err != nil {
		return nil, r, err
	}
	for _, name := range []string{changeType, previousRow} {
		if _, taken := in.byName[name]; taken {
			return nil, r, syntax.Errorf(at, "CHANGES adds a column %s, and %s has one already", name, in.alias).
				Suggest("rename it in a subquery: CHANGES(SELECT ..., %s AS OTHER FROM ...)", name)
		}
	}
	newField := func(name string, t *types.Type) field {
		in.byName[name] = field{name: name, column: b.newColumn(in.label(name, joined), t), owner: in}
		return in.byName[name]
	}
	kind, time := newField(changeType, types.String), newField(rowTime, types.BigInt)
	op := &logical.Changes{Current: r.node.Columns(), Kind: kind.column, Time: time.column}
	for _, f := range in.values {
		op.Previous = append(op.Previous, logical.Output{Column: b.newColumn("OLD_"+f.column.Name, f.column.Type), Expr: f.column.Ref()})
	}
	keepNullGroups(r.node)
	r = r.then(op)
	r.node.Table = false
	if len(in.values) > 0 {
		row, err := previousStruct(in.values, op)
		if err != nil {
			return nil, r, mistake(at, err)
		}
		previous := logical.Output{Column: newField(previousRow, expr.TypeOf(row)).column, Expr: row}
		r = r.then(&logical.Project{Outputs: append(logical.Pass(r.node.Columns()), previous)})
	}
	// One record may cause several changes, or none, so they have no offset of their own.
	delete(in.byName, rowPartition)
	delete(in.byName, rowOffset)
	in.pseudo, in.values, in.listed = []field{time}, append(in.values, kind), append(in.listed, kind)
	in.source = message.ShallowCopy(in.source)
	in.source.Table = false
	return in, r, nil
}

// wholeTable binds the table inside CHANGES. It is read from its beginning, since a change cannot be told without the earlier row.
func (b *binder) wholeTable(at *syntax.Relation, joined bool) (*input, relation, error) {
	defer func(options Options) { b.options = options }(b.options)
	if b.options.Kind == Persistent && b.options.Start == StartDefault {
		b.options.Start = StartEarliest
	}
	if b.options.Kind == Pull {
		// It needs each record of the topic, and not only the last rows.
		b.options.Kind, b.options.Start = Push, StartEarliest
	}
	table := *at
	table.Changes = false
	in, r, err := b.from(&table, joined)
	if err != nil {
		return nil, r, err
	}
	if !r.node.Table {
		return nil, r, syntax.Errorf(at, "CHANGES reads a table, and %s is a stream", in.source.Name).Suggest("read the stream itself")
	}
	logical.Each(r.node, func(n *logical.Node) {
		if scan, ok := n.Op.(*logical.Scan); ok && n.Table {
			scan.FromLatest = false
		}
	})
	return in, r, nil
}

// previousStruct returns the old row's values as a STRUCT, which is NULL for an insert.
func previousStruct(values []field, op *logical.Changes) (*pb.Expr, error) {
	row, err := expr.Struct(lists.Map(values, func(f field) string { return f.name }), lists.Map(op.Previous, logical.Output.Ref))
	if err != nil {
		return nil, err
	}
	hadRow := mustBinary(pb.Expr_OP_NOT_EQUAL, op.Kind.Ref(), stringLiteral("INSERT"))
	return expr.Case([]*pb.Expr{hadRow}, []*pb.Expr{row}, nil)
}
