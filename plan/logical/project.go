package logical

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/base/lists"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Project computes columns. An output that only passes a column on may keep its id.
type Project struct {
	Outputs []Output
	Rekeys  bool
	// StoreBy is the key of a table that gains volatile values here. Computing a row again would
	// give other ones, so the output must be stored to be retracted or read.
	StoreBy []Column
}

// Expressions returns what computes each output.
func (p *Project) Expressions() []*pb.Expr {
	return lists.Map(p.Outputs, func(o Output) *pb.Expr { return o.Expr })
}

// Output is one column of a Project.
type Output struct {
	Column
	Expr *pb.Expr
	// OnDelete is set if it is computed for deletes too.
	OnDelete bool
}

// Pass returns outputs that pass columns on unchanged.
func Pass(columns []Column) []Output {
	return lists.Map(columns, func(c Column) Output { return Output{Column: c, Expr: c.Ref(), OnDelete: true} })
}

// Definitions maps its columns to their expressions.
func (p *Project) Definitions() map[ID]*pb.Expr {
	exprs := make(map[ID]*pb.Expr, len(p.Outputs))
	for _, output := range p.Outputs {
		exprs[output.ID] = output.Expr
	}
	return exprs
}

func (*Project) Requires(int) (Placement, []Column) { return AnyTask, nil }
func (*Project) State() State                       { return Stateless }
func (*Project) Updates(int) Updates                { return LatestRows }
func (*Project) RowWise() bool                      { return true }
func (*Project) KeepsNullValues() bool              { return true }

func (p *Project) Retractions() Retractions {
	if p.StoreBy != nil {
		return CannotRetract
	}
	return PassesRetractions
}

func (p *Project) Columns([]*Node) []Column {
	return lists.Map(p.Outputs, func(o Output) Column { return o.Column })
}

// Key is the input's, if all of it is passed on.
func (p *Project) Key(inputs []*Node) []Column {
	if p.Rekeys || p.StoreBy != nil {
		return p.StoreBy
	}
	var key []Column
	for _, part := range inputs[0].Key() {
		at := slices.IndexFunc(p.Outputs, func(o Output) bool {
			id, bare := ColumnOf(o.Expr)
			return bare && id == part.ID
		})
		if at < 0 {
			return nil
		}
		key = append(key, p.Outputs[at].Column)
	}
	return key
}

func (p *Project) Prune(needed ColumnSet) {
	p.Outputs = slices.DeleteFunc(p.Outputs, func(o Output) bool { return !needed[o.ID] })
}

func (p *Project) Reads(int, ColumnSet) ColumnSet {
	return ColumnSet{}.AddReads(p.Expressions()...)
}

func (p *Project) RewriteExpressions(f func(*pb.Expr) *pb.Expr) {
	for i, output := range p.Outputs {
		p.Outputs[i].Expr = f(output.Expr)
	}
}

func (p *Project) Distribution(inputs []Distribution) Distribution {
	return inputs[0].through(p.Outputs)
}

// PassFilter follows only bare columns, or nested subqueries could double the condition at each level.
func (p *Project) PassFilter(_ int, condition *pb.Expr) (*pb.Expr, bool) {
	exprs := p.Definitions()
	if slices.ContainsFunc(Reads(condition), func(id ID) bool { return exprs[id].Op != pb.Expr_OP_COLUMN }) {
		return nil, false
	}
	return Substitute(condition, exprs), false
}
