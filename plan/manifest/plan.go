package manifest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/message"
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

// Step is one statement of a plan. Carry out what Compile returns, unless it is unchanged or inserts a row.
type Step struct {
	*Entry
	Summary *pb.ApplyStep
	// After has the queries whose rebuilds must end before the statement can run.
	After []string
	// goals has the sources that the statement needs, as the files will have them.
	goals []*pb.Source
}

// Compile returns the step's change to a catalog. The statement does not see the columns that its sources are about to lose,
// or a reader with a * could never let go of one.
func (s *Step) Compile(ctx context.Context, catalog *pb.Catalog, env plan.Environment) (*plan.Change, error) {
	for _, goal := range s.goals {
		source := catalog.GetSources()[goal.GetName()]
		if narrow := plan.Narrow(source, goal); narrow != source {
			catalog = message.ShallowCopy(catalog)
			catalog.Sources = maps.Clone(catalog.Sources)
			catalog.Sources[goal.GetName()] = narrow
		}
	}
	return plan.Declare(ctx, s.Statement, catalog, s.Session, env)
}

// Changes reports whether the step does anything.
func (s *Step) Changes() bool { return s.Summary.GetAction() != pb.ApplyStep_ACTION_UNCHANGED }

// Plan compiles every statement against the catalog as the steps before it will leave it. Nothing is created or registered in env.
// The error is a *Mistakes, unless it comes from env.
func (m *Manifest) Plan(ctx context.Context, catalog *pb.Catalog, env plan.Environment) (*Plan, error) {
	p := newPlanner(catalog, newWorld(env))
	var mistakes Mistakes
	entries, warnings := m.against(catalog, &mistakes)
	if len(mistakes.list) > 0 {
		return nil, &mistakes
	}
	var err error
	if p.goals, err = m.goals(ctx, catalog, env); err != nil {
		return nil, err
	}
	// A statement that is refused may pass once later ones have run: a column can go when its reader no longer reads it,
	// and a topic is free when its writer has been dropped. So go round until nothing changes, as a second run would.
	var refused map[*Entry]error
	for before := -1; before != p.changes; {
		before = p.changes
		if refused, err = p.pass(ctx, entries); err != nil {
			return nil, err
		}
	}
	if len(refused) == 0 {
		return &Plan{Steps: p.steps, Warnings: warnings}, nil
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
	// changes counts the steps that do something, and changed those of each entry.
	changes int
	changed map[*Entry]int
	// goals has the files' sources as they will be in the end, by name.
	goals map[string]*pb.Source
	// rebuilt has the old version of each query that has switched here, by id.
	rebuilt map[string]*pb.Query
}

// maxChanges bounds the steps of one entry, in case statements keep undoing each other.
const maxChanges = 5

func newPlanner(catalog *pb.Catalog, w *world) *planner {
	return &planner{catalog: catalog, world: w, rebuilt: map[string]*pb.Query{}, latest: map[*Entry]*Step{}, changed: map[*Entry]int{}}
}

// goals compiles the files as if their streams, tables and views were new, to learn their columns. What fails is left out.
func (m *Manifest) goals(ctx context.Context, catalog *pb.Catalog, env plan.Environment) (map[string]*pb.Source, error) {
	redefined := func(name string) bool {
		e := m.byKey[key{relations, name}]
		return e != nil && !e.ifNotExists && !e.infersColumns()
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(catalog.GetSources())), redefined) {
		return nil, nil
	}
	empty := message.ShallowCopy(catalog)
	empty.Sources, empty.Views, empty.Queries = maps.Clone(catalog.GetSources()), maps.Clone(catalog.GetViews()), nil
	maps.DeleteFunc(empty.Sources, func(name string, _ *pb.Source) bool { return redefined(name) })
	maps.DeleteFunc(empty.Views, func(name string, _ *pb.View) bool { return redefined(name) })
	p := newPlanner(empty, newWorld(withoutPositions{env}))
	_, err := p.pass(ctx, slices.DeleteFunc(slices.Clone(m.entries), func(e *Entry) bool { return e.drops || e.key.space > settings }))
	maps.DeleteFunc(p.catalog.GetSources(), func(name string, _ *pb.Source) bool { return !redefined(name) })
	return p.catalog.GetSources(), err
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
	step, needs := &Step{Entry: e}, p.needs(e)
	for _, needed := range needs {
		if goal := p.goals[needed.name]; goal != nil && needed.space == relations {
			step.goals = append(step.goals, goal)
		}
	}
	change, err := step.Compile(ctx, p.catalog, p.world)
	if err != nil {
		return err
	}
	if change.Catalog != nil && p.changed[e] == maxChanges {
		return syntax.Errorf(e.piece, "%s would change at every run, since another statement undoes it", e.subject)
	}
	step.Summary, step.After = p.summarize(e, change), p.awaited(e, needs, change.QueryID)
	running := p.catalog.GetQueries()[change.QueryID]
	if p.catalog, err = apply.InMemory(ctx, change, p.catalog, p.world, p.world.Registry()); err != nil {
		return err
	}
	switch pending := running.GetRebuild(); {
	case change.Effect == pb.Effect_EFFECT_REBUILD:
		p.rebuilt[running.GetId()] = running
	case pending == nil:
	case step.Changes() && p.catalog.GetQueries()[change.QueryID].GetRebuild() != nil:
		step.Summary.Note = "starts the rebuild that is under way again"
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
	p.record(&Step{Entry: e, Summary: p.summarize(e, &plan.Change{Catalog: &pb.CatalogChange{}}), After: p.awaited(e, e.needs(), "")})
	return nil
}

func (p *planner) summarize(e *Entry, change *plan.Change) *pb.ApplyStep {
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
	var others []string
	for _, query := range change.Catalog.GetPutQueries() {
		if query.GetId() != change.QueryID {
			others = append(others, query.GetId())
			summary.Note = "also changes " + strings.Join(others, ", ")
		} else if query.GetMark() != nil && p.catalog.GetQueries()[query.GetId()] == nil {
			summary.Note = "deletes the rows of its topic that it does not produce"
		}
	}
	return summary
}

// record adds a step. An entry is listed as unchanged only if no pass changes it.
func (p *planner) record(step *Step) {
	switch earlier := p.latest[step.Entry]; {
	case !step.Changes() && (earlier != nil || step.drops):
		return
	case earlier != nil && !earlier.Changes():
		p.steps = slices.DeleteFunc(p.steps, func(s *Step) bool { return s == earlier })
	}
	if step.Changes() {
		p.changes++
		p.changed[step.Entry]++
	}
	p.steps, p.latest[step.Entry] = append(p.steps, step), step
}

// needs returns what a statement is built on, also through views.
func (p *planner) needs(e *Entry) []key {
	needs := e.needs()
	for i := 0; i < len(needs); i++ {
		if needs[i].space != relations || p.catalog.GetViews()[needs[i].name] == nil {
			continue
		}
		_, read := dropOf(p.catalog, needs[i])
		needs = append(needs, slices.DeleteFunc(read, func(k key) bool { return slices.Contains(needs, k) })...)
	}
	return needs
}

// awaited returns the rebuilt queries that make what a statement needs, or whose old versions need what it defines.
func (p *planner) awaited(e *Entry, needs []key, own string) (ids []string) {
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
