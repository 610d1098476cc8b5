package bind

import (
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var windowKinds = map[syntax.WindowKind]pb.WindowKind{
	syntax.Tumbling: pb.WindowKind_WINDOW_KIND_TUMBLING,
	syntax.Hopping:  pb.WindowKind_WINDOW_KIND_HOPPING,
	syntax.Session:  pb.WindowKind_WINDOW_KIND_SESSION,
}

const (
	day = 24 * 60 * 60 * 1000

	// By default a window is open for a day from its start, and for at least leastGrace after its end.
	leastGrace = day / 2
	// EMIT FINAL makes its readers wait out the grace, so by default that is a tenth of the size, up to this.
	mostFinalGrace = 10_000
	// By default pull queries see all of yesterday.
	leastRetention = 2 * day
)

// window checks a WINDOW clause and fills in its defaults.
func (b *binder) window(written *syntax.Window, final bool) (*pb.Window, error) {
	w := &pb.Window{Kind: windowKinds[written.Kind], SizeMs: written.Size.Millis}
	if w.SizeMs <= 0 {
		return nil, syntax.Errorf(written.Size, "a window's size or gap must be above zero")
	}
	if written.Kind == syntax.Tumbling {
		w.AdvanceMs = w.SizeMs
	}
	if written.Advance != nil {
		w.AdvanceMs = written.Advance.Millis
		if w.AdvanceMs <= 0 || w.AdvanceMs > w.SizeMs {
			return nil, syntax.Errorf(written.Advance, "ADVANCE BY must be above zero and at most the window's size, %s", syntax.FormatDuration(w.SizeMs))
		}
		if w.SizeMs/w.AdvanceMs > limits.WindowsPerRow {
			return nil, syntax.Errorf(written.Advance, "each row would fall into %d windows, and the limit is %d", w.SizeMs/w.AdvanceMs, limits.WindowsPerRow).
				Suggest("advance by more")
		}
	}
	if written.Grace != nil {
		w.GraceMs = written.Grace.Millis
	}
	if retention := written.Retention; retention != nil {
		if w.RetentionMs = retention.Millis; w.RetentionMs < w.SizeMs+w.GraceMs {
			return nil, syntax.Errorf(retention, "RETENTION must cover the window's size and its grace period").
				Suggest("make it at least %s, or shorten GRACE PERIOD", syntax.FormatDuration(w.SizeMs+w.GraceMs))
		}
	}
	if b.keepsVersion1() {
		return withVersion1Defaults(w, written, final), nil
	}
	switch {
	case written.Grace != nil:
	case final:
		w.GraceMs = min(w.SizeMs/10, mostFinalGrace)
	default:
		w.GraceMs = max(day-w.SizeMs, leastGrace)
	}
	lifetime := w.SizeMs + w.GraceMs
	switch {
	case written.Retention != nil || b.options.Kind != Persistent:
		w.RetentionMs = max(w.RetentionMs, lifetime)
	case final:
		w.RetentionMs = plannode.FinalRetention(w.SizeMs, lifetime)
	default:
		w.RetentionMs = max(lifetime+w.SizeMs, leastRetention)
	}
	return w, nil
}
