package rebuild

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// oneMoment is the longest that the listing of some ends may take, if they are to cut the streams at one time.
	oneMoment = 250 * time.Millisecond
	// retryPause is the least for which the old version goes on after a switch that did not finish.
	retryPause = 5 * time.Second
	// slowReader is how long the old version may take to reach some ends before the user is told.
	slowReader = 5 * time.Second
)

// Version is what the leader knows of one version of a query.
type Version struct {
	// Tasks has the report of each of its tasks, or nil for one whose holder has made none.
	Tasks map[*pb.TaskId]*pb.TaskReport
	// Stopped says that no worker may write for it, and Failed that none will until it is replaced.
	Stopped, Failed bool
}

func (v Version) passed(mark *pb.Mark) bool {
	return len(v.Tasks) > 0 && !v.any(func(r *pb.TaskReport) bool { return r.GetMark() != mark.GetId() })
}

func (v Version) any(holds func(*pb.TaskReport) bool) bool {
	for _, report := range v.Tasks {
		if holds(report) {
			return true
		}
	}
	return false
}

func failing(report *pb.TaskReport) bool { return report.GetState() == pb.TaskState_TASK_STATE_FAILED }

// Facts is all that a step goes by.
type Facts struct {
	// Query has a Rebuild.
	Query     *pb.Query
	Old, Next Version
	Now       time.Time
}

// Step is what is to be done next. If it has nothing, ask again when the facts have changed or some time has passed.
type Step struct {
	// Put is the query as the catalog is to have it.
	Put *pb.Query
	// Switch says that the next version is to take its place.
	Switch bool
	// WaitsFor says what the user may have to see to, if anything.
	WaitsFor string
}

// Driver takes one rebuild through its phases. What it remembers only decides how soon it acts.
type Driver struct {
	// Ends returns where the committed records of some topics' partitions end, and the span of time in which each of those held.
	Ends func(ctx context.Context, topics []string) (ends map[string][]int64, spread time.Duration, err error)

	rounds rounds
	// proposed is the id of its latest mark, until the catalog has that. A step is lost if another change comes first.
	proposed   uint64
	proposedAt time.Time
	// wanted has the ends that are to be the next limit, once the old version has passed them.
	wanted offsets
	// switchBegan is zero outside a switch.
	switchBegan, notBefore time.Time
}

// Step returns the next step.
func (d *Driver) Step(ctx context.Context, f Facts) (Step, error) {
	r := f.Query.Rebuild
	if f.Next.any((*pb.TaskReport).GetTookOver) {
		// The catalog comes from a backup that was made before the switch.
		if r.Phase != pb.Rebuild_PHASE_RESTORED {
			return edit(f, pb.Rebuild_PHASE_RESTORED, func(*pb.Rebuild) {}), nil
		}
		return Step{Switch: f.Old.Stopped}, nil
	}
	if r.Phase == pb.Rebuild_PHASE_RESTORED {
		// A task that has read its checkpoint has positions. One fails if the rebuild has since been cancelled.
		unread := func(report *pb.TaskReport) bool {
			return len(report.GetPositions()) == 0 && report.GetState() != pb.TaskState_TASK_STATE_RUNNING
		}
		if f.Next.any(unread) && !f.Next.any(failing) && !f.Next.Failed {
			return Step{}, nil
		}
		return goBack(f), nil
	}
	if r.Phase == pb.Rebuild_PHASE_UNSPECIFIED || r.Phase == pb.Rebuild_PHASE_BUILDING {
		d.switchBegan = time.Time{}
		return d.build(ctx, f)
	}
	if d.switchBegan.IsZero() {
		d.switchBegan = f.Now
	}
	step, err := d.switchOver(ctx, f)
	cannotFinish := r.Next.Paused || f.Next.Failed || f.Next.any(failing) || f.Now.Sub(d.switchBegan) > d.rounds.switchTimeout()
	if step.Put == nil && !step.Switch && cannotFinish {
		d.rounds.begun, d.notBefore = 0, f.Now.Add(retryPause)
		return goBack(f), nil
	}
	return step, err
}

// goBack returns the step that lets the old version go on.
func goBack(f Facts) Step {
	return edit(f, pb.Rebuild_PHASE_BUILDING, func(r *pb.Rebuild) { r.Cut = nil })
}

// edit returns the step to a phase. change may set the fields of the Rebuild and of its next version.
func edit(f Facts, phase pb.Rebuild_Phase, change func(*pb.Rebuild)) Step {
	query := message.ShallowCopy(f.Query)
	query.Rebuild = message.ShallowCopy(query.Rebuild)
	query.Rebuild.Next, query.Rebuild.Phase = message.ShallowCopy(query.Rebuild.Next), phase
	change(query.Rebuild)
	return Step{Put: query}
}

func writesStream(query *pb.Query) bool { return len(plannode.EventPath(query.Plan)) > 0 }

// stuck reports whether the old version will not read on by itself.
func stuck(f Facts) bool {
	return f.Query.Paused || f.Query.Rebuild.Stuck || f.Old.any((*pb.TaskReport).GetAtBadRecord)
}

// build gives the next version mark after mark, until it is close enough to begin the switch.
func (d *Driver) build(ctx context.Context, f Facts) (Step, error) {
	r, stream := f.Query.Rebuild, writesStream(f.Query)
	if d.proposed != 0 && d.proposed == r.Next.Mark.GetId() {
		d.rounds.begin(d.proposedAt)
		d.proposed = 0
	}
	switch {
	case stream && f.Old.Failed && !r.Stuck:
		// Only its tasks can tell where it stands, and they run again with a new generation.
		step := edit(f, r.Phase, func(r *pb.Rebuild) { r.Stuck = true })
		step.Put.Generation++
		return step, nil
	case r.Next.Paused:
		return Step{WaitsFor: "RESUME"}, nil
	case r.Phase == pb.Rebuild_PHASE_BUILDING && !f.Next.passed(r.Next.Mark), f.Now.Before(d.notBefore):
		return Step{}, nil
	case stream && obstacle(f) != "":
		return Step{WaitsFor: obstacle(f)}, nil
	}
	if d.rounds.end(f.Now); d.wanted == nil && d.rounds.closeEnough() {
		if !stream {
			return edit(f, pb.Rebuild_PHASE_STOPPING, func(*pb.Rebuild) {}), nil
		}
		return edit(f, pb.Rebuild_PHASE_HOLDING, func(r *pb.Rebuild) { r.Cut = &pb.Mark{Id: newID(), Kind: pb.Mark_KIND_HOLD} }), nil
	}
	mark, err := d.nextMark(ctx, f)
	if mark == nil {
		if err == nil && f.Now.Sub(d.rounds.endedAt) > slowReader {
			return Step{WaitsFor: "the running version to read what its streams hold"}, nil
		}
		return Step{}, err
	}
	d.proposed, d.proposedAt = mark.Id, f.Now
	return edit(f, pb.Rebuild_PHASE_BUILDING, func(next *pb.Rebuild) {
		if next.Next.Mark = mark; r.Phase == pb.Rebuild_PHASE_UNSPECIFIED {
			next.Next.Start = startBefore(r.Next, mark)
		}
	}), nil
}

// obstacle says what a stream's rebuild must wait for before the old version can be cut, if anything.
func obstacle(f Facts) string {
	const letItGoOn = "the running version to get past a record: change its ON_ERROR in place, and rebuild again"
	// Where a stuck version stands, its partitions are not at one time. Rows that are kept for others would expire too soon.
	needsOneTime := !f.Query.Rebuild.Stuck && (plannode.RemembersEvents(f.Query.Plan) || plannode.RemembersEvents(f.Query.Rebuild.Next.Plan))
	if f.Query.Paused && needsOneTime {
		return "RESUME"
	}
	events := eventScans(f.Query)
	for id, report := range f.Old.Tasks {
		scans := slices.ContainsFunc(f.Query.Plan.Fragments[id.Fragment].Nodes, func(n *pb.Node) bool { return slices.Contains(events, n) })
		switch {
		case report.GetAtBadRecord() && (needsOneTime || !scans):
			return letItGoOn
		case failing(report) && !report.AtBadRecord:
			return "the running version to recover"
		}
	}
	return ""
}

// switchOver takes the phases after BUILDING.
func (d *Driver) switchOver(ctx context.Context, f Facts) (Step, error) {
	switch r := f.Query.Rebuild; {
	case r.Phase == pb.Rebuild_PHASE_HOLDING && f.Old.passed(r.Cut):
		if obstacle(f) != "" {
			return goBack(f), nil
		}
		cut, err := d.cut(ctx, f)
		if err != nil {
			return Step{}, err
		}
		return edit(f, pb.Rebuild_PHASE_DRAINING, func(r *pb.Rebuild) { r.Cut = cut }), nil
	case r.Phase == pb.Rebuild_PHASE_DRAINING && f.Old.passed(r.Cut) && r.Cut.Time == 0 && plannode.RemembersEvents(f.Query.Plan):
		return edit(f, r.Phase, func(r *pb.Rebuild) { r.Cut = atOneTime(f) }), nil
	case r.Phase == pb.Rebuild_PHASE_DRAINING && f.Old.passed(r.Cut), r.Phase == pb.Rebuild_PHASE_STOPPING && f.Old.Stopped:
		mark, err := d.lastMark(ctx, f)
		if err != nil {
			return Step{}, err
		}
		return edit(f, pb.Rebuild_PHASE_FINISHING, func(r *pb.Rebuild) { r.Next.Mark = mark }), nil
	case r.Phase == pb.Rebuild_PHASE_FINISHING:
		return Step{Switch: f.Old.Stopped && f.Next.passed(r.Next.Mark)}, nil
	}
	return Step{}, nil
}

// newID is random, so that a catalog from a backup repeats none. It is never that of a new table's mark.
func newID() uint64 { return rand.Uint64() | 1<<63 }
