package upgrade

import (
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A source's types may have grown since the old plan. A value stays the same one while it is stored alike, as when
// an INT has become a BIGINT. With another scale or more members it is a new value, which the old plan never kept.

func stored(t *pb.Type) *pb.Type { return types.FromProto(t).Stored().Proto() }

// anyWidth rewrites one part of an expression so that it no longer shows how wide its numbers are.
//
// Over a table it leaves calculations as they are. One that overflowed put NULL into the state,
// and in a wider type would take a number out again when its row goes.
func anyWidth(e *pb.Expr, table bool) *pb.Expr {
	switch e.Op {
	case pb.Expr_OP_COLUMN, pb.Expr_OP_LITERAL, pb.Expr_OP_FIELD, pb.Expr_OP_SUBSCRIPT, pb.Expr_OP_KEY:
	default:
		if table {
			return e
		}
	}
	e = message.ShallowCopy(e)
	e.Type = stored(e.Type)
	return e
}

// withoutWidening takes off a conversion that changes neither a number nor its bytes.
func withoutWidening(e *pb.Expr) *pb.Expr {
	if e.Op != pb.Expr_OP_CAST && e.Op != pb.Expr_OP_COERCE {
		return e
	}
	if from, to := expr.TypeOf(e.Arguments[0]), expr.TypeOf(e); to.Holds(from) && to.StoredLike(from) {
		return e.Arguments[0]
	}
	return e
}

// argument is compute for what an aggregate or an order keeps. Those give a decimal a word for each decimal.SmallDigits.
func (d *dictionary) argument(e *pb.Expr, in []value) value {
	v, t := d.compute(e, in), expr.TypeOf(e)
	for t.Elem != nil {
		t = t.Elem
	}
	return d.value(fmt.Sprint("words", max(t.Precision-1, 0)/decimal.SmallDigits), v.text, v)
}

// retyped returns the old plan's values with the types that they have among the new one's.
func retyped(have, now []value) []value {
	have = slices.Clone(have)
	for i, v := range have {
		// A number may be there twice, before and after a conversion.
		if at := position(now, v); at >= 0 && !slices.ContainsFunc(now, v.isTyped) {
			have[i].field = now[at].field
		}
	}
	return have
}

func (v value) isTyped(other value) bool {
	return v.is(other) && types.FromProto(v.field.Type).Equal(types.FromProto(other.field.Type))
}

// grownColumn is a source's column that both plans read, in different types.
type grownColumn struct {
	name     string
	from, to *types.Type
	table    bool
}

func (c grownColumn) String() string {
	return fmt.Sprintf("%s was %s and is now %s", c.name, c.from, c.to)
}

func (u *upgrade) grownColumns() (grown []grownColumn) {
	for _, now := range u.next.fixed {
		at := slices.IndexFunc(u.old.fixed, func(was *pb.Node) bool {
			return was.GetScan() != nil && now.GetScan() != nil && u.old.ordinal[was.Id] == u.next.ordinal[now.Id] && was.GetScan().Source == now.GetScan().Source
		})
		if at < 0 {
			continue
		}
		was := u.old.fixed[at]
		for i, column := range now.GetScan().Columns {
			j := slices.IndexFunc(was.GetScan().Columns, func(c *pb.ScanColumn) bool { return c.Part == column.Part && c.Index == column.Index })
			if j < 0 {
				continue
			}
			if from, to := types.FromProto(was.Columns[j].Type), types.FromProto(now.Columns[i].Type); !from.Equal(to) {
				grown = append(grown, grownColumn{now.Columns[i].Name, from, to, now.Table})
			}
		}
	}
	return grown
}

// checkWithTypes is check, and also refuses a table whose stored rows would lose a column that has grown.
func (u *upgrade) checkWithTypes() error {
	grown := u.grownColumns()
	for _, c := range grown {
		if c.table && !c.from.StoredLike(c.to) {
			return fmt.Errorf("it has stored a table's rows in another type: %s", c)
		}
	}
	err := u.check()
	if err != nil && len(grown) > 0 {
		return fmt.Errorf("%w (%s)", err, grown[0])
	}
	return err
}

// countWidenings keeps tasks that still run the old plan from reading the new one's wider numbers as their own.
func countWidenings(old, next *pb.Plan) {
	for i, now := range next.Shuffles {
		was := old.Shuffles[i]
		sameType := func(a, b *pb.Field) bool { return types.FromProto(a.Type).Equal(types.FromProto(b.Type)) }
		if now.Widenings = was.Widenings; !slices.EqualFunc(was.Columns, now.Columns[:min(len(was.Columns), len(now.Columns))], sameType) {
			now.Widenings++
		}
	}
}

// as converts an expression to a type that has grown from its own.
func as(e *pb.Expr, t *pb.Type) *pb.Expr {
	if expr.TypeOf(e).Equal(types.FromProto(t)) {
		return e
	}
	return &pb.Expr{Op: pb.Expr_OP_CAST, Type: t, Arguments: []*pb.Expr{e}}
}
