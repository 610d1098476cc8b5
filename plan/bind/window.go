package bind

import (
	"cmp"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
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

// WindowShape checks the size, the advance and the time zone of a WINDOW clause, or of a source's windowed keys.
func WindowShape(written *syntax.Window) (*pb.Window, error) {
	w := &pb.Window{Kind: windowKinds[written.Kind], SizeMs: nominal(written.Size), SizeMonths: written.Size.Months}
	if w.SizeMs <= 0 {
		return nil, syntax.Errorf(written.Size, "a window's size or gap must be above zero")
	}
	if advance := written.Advance; advance != nil {
		w.AdvanceMs, w.AdvanceMonths = nominal(advance), advance.Months
		switch {
		case (w.AdvanceMonths > 0) != (w.SizeMonths > 0):
			return nil, syntax.Errorf(advance, "months differ in length, so SIZE and ADVANCE BY must both count them, or neither").
				Suggest("count days in both, as in SIZE 30 DAYS, ADVANCE BY 1 DAY")
		case w.AdvanceMs <= 0 || w.AdvanceMs > w.SizeMs:
			return nil, syntax.Errorf(advance, "ADVANCE BY must be above zero and at most the window's size, %s", syntax.FormatWindowLength(w.SizeMonths, w.SizeMs))
		case w.SizeMs/w.AdvanceMs > limits.WindowsPerRow:
			return nil, syntax.Errorf(advance, "each row would fall into %d windows, and the limit is %d", w.SizeMs/w.AdvanceMs, limits.WindowsPerRow).
				Suggest("advance by more")
		}
	}
	return w, setCalendar(w, written)
}

// nominal counts a month as its longest.
func nominal(d *syntax.Duration) int64 { return d.Months*31*day + d.Millis }

// setCalendar gives a zone to the windows that follow a calendar. Weeks and months do so even without TIME ZONE.
func setCalendar(w *pb.Window, written *syntax.Window) error {
	step := cmp.Or(written.Advance, written.Size)
	switch zone := written.TimeZone; {
	case zone != nil && written.Kind == syntax.Session:
		return syntax.Errorf(zone, "a session follows no calendar, so it cannot have a TIME ZONE").Suggest("remove it")
	case zone != nil:
		if _, err := javatime.LoadZone(zone.Text); err != nil {
			return syntax.Errorf(zone, "%w", err)
		}
		w.TimeZone = zone.Text
	case step.Weeks || step.Months > 0:
		w.TimeZone = "UTC"
	default:
		return nil
	}
	for _, length := range []*syntax.Duration{written.Size, step} {
		if length.Millis%day != 0 {
			return syntax.Errorf(length, "windows that follow a calendar take whole days, weeks or months, since a clock change skips or repeats an hour").
				Suggest("for shorter ones remove TIME ZONE, or GROUP BY DATE_TRUNC('hour', time, zone)")
		}
	}
	return nil
}

// WindowLength spells the size of windows, with the zone whose calendar they follow.
func WindowLength(w *pb.Window) string {
	text := syntax.FormatWindowLength(w.GetSizeMonths(), w.GetSizeMs())
	if w.GetTimeZone() != "" {
		text += " in " + w.TimeZone
	}
	return text
}

// window checks a WINDOW clause and fills in its defaults.
func (b *binder) window(written *syntax.Window, final bool) (*pb.Window, error) {
	w, err := WindowShape(written)
	if err != nil {
		return nil, err
	}
	if written.Kind == syntax.Tumbling {
		w.AdvanceMs, w.AdvanceMonths = w.SizeMs, w.SizeMonths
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
