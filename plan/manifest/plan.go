package manifest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/apply"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Plan is the way from a catalog to a manifest.
type Plan struct {
	Steps    []*Step
	Warnings []string
}

// Step is one statement of a plan. Carry it out with plan.Declare, unless it is unchanged or inserts a row.
type Step struct {
	*Entry
	Summary *pb.ApplyStep
	// After has the queries whose rebuilds must end before the statement can run.
	After []string
}

// Changes reports whether the step does anything.
func (s *Step) Changes() bool { return s.Summary.GetAction() != pb.ApplyStep_ACTION_UNCHANGED }

// Plan compiles every statement against the catalog as the steps before it will leave it. Nothing is created or registered in env.
// The error is a *Mistakes, unless it comes from env.
func (m *Manifest) Plan(ctx context.Context, catalog *pb.Catalog, env plan.Environment) (*Plan, error) {
	p := &planner{catalog: catalog, world: newWorld(env), rebuilt: map[string]*pb.Query{}, latest: map[*Entry]*Step{}}
	var mistakes Mistakes
	entries, warnings := m.against(catalog, &mistakes)
	if len(mistakes.list) > 0 {
		return nil, &mistakes
	}
	// A statement that is refused may pass once later ones have run: a column can go when its reader no longer
	// reads it, and a topic is free when its writer has been dropped. So try again for as long as fewer fail.
	var refused map[*Entry]error
	for before := len(entries) + 1; ; before = len(refused) {
		var err error
		if refused, err = p.pass(ctx, entries); err != nil {
			return nil, err
		}
		if len(refused) == 0 {
			return &Plan{Steps: p.steps, Warnings: warnings}, nil
		}
		if len(refused) >= before {
			break
		}
	}
	for _, e := range entries {
		// What needs a definition that could not be created has no mistake of its own to report.
		lacks := func(needed key) bool { return refused[m.byKey[needed]] != nil && !defines(p.catalog, needed) }
		if refused[e] != nil && !slices.ContainsFunc(e.needs(), lacks) {
			mistakes.add(e, refused[e])
		}
	}
	return nil, &mistakes
}

// planner runs statements on a copy of the catalog, in which each rebuild switches at once.
type planner struct {
	catalog *pb.Catalog
	world   *world
	steps   []*Step
	latest  map[*Entry]*Step
	// rebuilt has the old version of each query that has switched here, by id.
	rebuilt map[string]*pb.Query
}

func (p *planner) pass(ctx context.Context, entries []*Entry) (refused map[*Entry]error, err error) {
	refused = map[*Entry]error{}
	for _, e := range entries {
		err := p.try(ctx, e)
		if mistake, ok := errors.AsType[*syntax.Error](err); ok {
			refused[e] = mistake
		} else if err != nil {
			return nil, err
		}
	}
	return refused, nil
}

func (p *planner) try(ctx context.Context, e *Entry) error {
	if e.key.space == rows {
		return p.tryRow(ctx, e)
	}
	change, err := plan.Declare(ctx, e.Statement, p.catalog, e.Session, p.world)
	if err != nil {
		return err
	}
	step := p.newStep(e, change)
	running := p.catalog.GetQueries()[change.QueryID]
	if p.catalog, err = apply.InMemory(ctx, change, p.catalog, p.world, p.world.Registry()); err != nil {
		return err
	}
	switch pending := running.GetRebuild(); {
	case change.Effect == pb.Effect_EFFECT_REBUILD:
		p.rebuilt[running.GetId()] = running
	case pending == nil:
	case step.Changes():
		step.Summary.Note = "cancels the rebuild that is under way"
	case !pending.GetRequested() || pending.GetNext().GetStatement() != running.GetStatement():
		step.Summary.Note, p.rebuilt[running.GetId()] = "its rebuild is under way", running
		p.catalog, err = plan.Apply(p.catalog, plan.Switch(p.catalog, running))
	}
	p.record(step)
	return err
}

func (p *planner) tryRow(ctx context.Context, e *Entry) error {
	if p.latest[e] != nil || e.RowWritten(p.catalog) {
		return nil
	}
	if _, err := plan.Compile(ctx, e.Statement, p.catalog, e.Session, nil, p.world); err != nil {
		return err
	}
	p.record(p.newStep(e, &plan.Change{Catalog: &pb.CatalogChange{}}))
	return nil
}

func (p *planner) newStep(e *Entry, change *plan.Change) *Step {
	summary := &pb.ApplyStep{
		Action: pb.ApplyStep_ACTION_CREATE, Subject: e.subject, File: e.file.GetName(), Line: int32(e.line()),
		QueryId: change.QueryID, Note: change.Why, Reads: change.Reads, Warnings: change.Warnings,
	}
	switch {
	case change.Catalog == nil:
		summary.Action = pb.ApplyStep_ACTION_UNCHANGED
	case e.drops:
		summary.Action = pb.ApplyStep_ACTION_DROP
		for _, id := range change.Catalog.GetDropQueries() {
			summary.QueryId = id
		}
		for _, topic := range change.DeleteTopics {
			summary.Note = "deletes topic " + topic
		}
	case change.Effect == pb.Effect_EFFECT_IN_PLACE:
		summary.Action = pb.ApplyStep_ACTION_IN_PLACE
	case change.Effect == pb.Effect_EFFECT_REBUILD:
		summary.Action = pb.ApplyStep_ACTION_REBUILD
	}
	for _, query := range change.Catalog.GetPutQueries() {
		if query.GetId() == change.QueryID && query.GetMark() != nil && p.catalog.GetQueries()[query.GetId()] == nil {
			summary.Note = "deletes the rows of its topic that it does not produce"
		}
	}
	return &Step{Entry: e, Summary: summary, After: p.awaited(e, change.QueryID)}
}

// record adds a step. An entry is listed as unchanged only if no pass changes it.
func (p *planner) record(step *Step) {
	switch earlier := p.latest[step.Entry]; {
	case !step.Changes() && (earlier != nil || step.drops):
		return
	case earlier != nil && !earlier.Changes():
		p.steps = slices.DeleteFunc(p.steps, func(s *Step) bool { return s == earlier })
	}
	p.steps, p.latest[step.Entry] = append(p.steps, step), step
}

// awaited returns the rebuilt queries that make what a statement needs, or whose old versions need what it defines.
func (p *planner) awaited(e *Entry, own string) (ids []string) {
	if len(p.rebuilt) == 0 {
		return nil
	}
	needs := e.needs()
	for _, needed := range needs {
		if needed.space == relations && p.catalog.GetViews()[needed.name] != nil {
			for _, name := range plan.DescribeView(p.catalog, needed.name).GetReads() {
				needs = append(needs, key{relations, name})
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.rebuilt)) {
		old := p.rebuilt[id]
		feeds := slices.Contains(needs, key{relations, old.GetSink()})
		reads := e.key.space == relations && slices.Contains(old.GetSources(), e.key.name)
		if id == own || feeds || reads || e.drops {
			ids = append(ids, id)
		}
	}
	return ids
}
