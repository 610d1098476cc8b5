package bind

import (
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// keepsVersion1 reports whether the query replaces one of plan version 1. It then keeps all that the stored state
// depends on: the types of sums, the defaults of windows, and that version's keys, groups and joins.
func (b *binder) keepsVersion1() bool { return b.options.Replaced.GetVersion() == 1 }

// equalBytes returns a key in the form in which it is stored. Version 1 keeps 0.0 and -0.0 apart.
func (b *binder) equalBytes(key *pb.Expr) *pb.Expr {
	if b.keepsVersion1() {
		return key
	}
	return expr.Key(key)
}

// withVersion1Defaults fills in a window as version 1 did.
func withVersion1Defaults(w *pb.Window, written *syntax.Window, final bool) *pb.Window {
	if written.Grace == nil && !final {
		w.GraceMs = max(day-w.SizeMs, 0)
	}
	w.RetentionMs = max(w.RetentionMs, w.SizeMs+w.GraceMs)
	return w
}
