package sqltest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// history is what happened to a query in a shaken case. It is enough to run the query again by itself.
type history struct {
	events   []event
	outputs  []delivery
	reported []rowerror.Reason
	failed   bool
}

// An event is a new definition with the backlog that it starts on, or else input.
type event struct {
	// def is the definition as the case has it, and merging the same with updates merged, unless the planner refused that.
	def, merging *pb.Query
	backlog      []delivery
	input        delivery
	clock        int64
}

// planMerging keeps a second catalog, in which every query merges updates. Its plans differ, as they add rows up before a shuffle.
func (e *engine) planMerging(ctx context.Context, statement syntax.Statement) error {
	if e.merging == nil {
		return nil
	}
	session := proto.CloneOf(e.session)
	session.Properties = map[string]string{}
	maps.Copy(session.Properties, e.session.Properties)
	session.Properties["cache.max.bytes.buffering"] = "1"
	action, err := plan.Compile(ctx, statement, e.merging, session, nil, e)
	if _, refused := errors.AsType[*syntax.Error](err); refused {
		// CREATE OR REPLACE can change less of such a plan. The two catalogs part here.
		e.merging = nil
		return nil
	}
	if change, ok := action.(*plan.Change); ok && err == nil {
		e.merging, err = plan.Apply(e.merging, change.Catalog)
	}
	return err
}

// noteDefinition adds a query's present definition to its history.
func (e *engine) noteDefinition(q *query, backlog []delivery) {
	next := event{def: q.def, backlog: backlog, clock: e.clock}
	for _, merging := range e.merging.GetQueries() {
		if merging.Id == q.def.Id {
			next.merging = merging
		}
	}
	q.history.events = append(q.history.events, next)
}

// rerunQueries runs each query of a finished case again as a cluster would: on several partitions, and
// merging updates. Its input is what it had in the case, and its final result must be the same.
func (e *engine) rerunQueries(ctx context.Context, place Placement) error {
	for _, q := range e.queries {
		if q.history.failed {
			continue
		}
		if err := q.runner.Commit(); err != nil {
			return q.failure(err)
		}
		depends := q.history.dependence()
		if depends.chance || depends.commits && q.def.Plan.GetSettings().GetMergeUpdates() {
			continue
		}
		r := &rerun{engine: e, query: &query{changelogs: map[string]map[string][]byte{}, rerun: true}, place: place, depends: depends}
		if place == nil {
			r.place = q.history.arbitrary(e.shake)
		}
		r.merges = !slices.ContainsFunc(q.history.events, func(v event) bool { return v.def != nil && v.merging == nil })
		r.morePartitions = 1 + e.shake.Int32N(2)
		e.problems = nil
		err := r.run(q.history.events)
		if err == nil {
			err = e.compareResults(ctx, q.def.Plan, q.history.outputs, r.query.outbox)
		}
		if err != nil {
			return fmt.Errorf("query %s, run again alone (several partitions: %t, updates merged: %t): %w", q.def.Id, !depends.partitions, r.merges, err)
		}
	}
	return nil
}

// rerun takes one query through its history again.
type rerun struct {
	*engine
	query          *query
	place          Placement
	depends        dependence
	merges         bool
	morePartitions int32
}

func (r *rerun) run(events []event) (err error) {
	q := r.query
	defer func() {
		if q.runner != nil {
			err = errors.Join(err, q.runner.Drop())
		}
	}()
	for i := 0; i < len(events) && err == nil; i++ {
		next := events[i]
		if next.clock != r.clock && q.runner != nil {
			// What is still held for a commit reached its windows before the time passed.
			if err := q.runner.Commit(); err != nil {
				return err
			}
		}
		r.clock = next.clock
		if next.def != nil {
			err = r.define(next)
			continue
		}
		input := delivery{next.input.topic, slices.Clone(next.input.records)}
		for ; i+1 < len(events) && events[i+1].input.topic == input.topic && events[i+1].def == nil && events[i+1].clock == r.clock; i++ {
			input.records = append(input.records, events[i+1].input.records...)
		}
		err = r.feed(input)
	}
	if err != nil {
		return err
	}
	return q.runner.Commit()
}

// define starts the query, or restarts it on its state.
func (r *rerun) define(v event) error {
	q := r.query
	if q.runner != nil {
		if err := errors.Join(q.runner.Commit(), q.runner.Close()); err != nil {
			return err
		}
	}
	def := v.def
	if r.merges {
		def = v.merging
	}
	q.def = r.repartition(def)
	q.def.Uid = v.def.Uid + "-again"
	if err := r.start(q); err != nil {
		return err
	}
	for _, backlog := range v.backlog {
		for _, rec := range backlog.records {
			q.runner.Replay(backlog.topic, r.partitionOf(backlog.topic, rec), rec)
		}
	}
	return nil
}

// repartition gives a copy of a query other partition counts.
func (r *rerun) repartition(def *pb.Query) *pb.Query {
	count := func(planned int32) int32 {
		if r.depends.partitions {
			return 1
		}
		return min(planned, 4) + r.morePartitions
	}
	def = proto.CloneOf(def)
	for _, fragment := range def.Plan.Fragments {
		fragment.Partitions = count(fragment.Partitions)
		for _, node := range fragment.Nodes {
			if topic := node.GetScan().GetTopic(); topic != nil {
				topic.Partitions = count(topic.Partitions)
			}
		}
	}
	// A record keeps its offset in whichever partition it goes to, so all partitions start at the same one.
	for _, start := range def.Start {
		if len(start.Offsets) > 0 {
			start.Offsets = slices.Repeat(start.Offsets[:1], int(count(4)))
		}
	}
	return def
}

func (r *rerun) partitionOf(topic string, rec record.Record) int32 {
	for node := range plannode.All(r.query.def.Plan) {
		if layout := node.GetScan().GetTopic(); layout.GetName() == topic {
			return r.place(layout, rec)
		}
	}
	return 0
}

// feed passes consecutive records of a topic through the query, in batches.
func (r *rerun) feed(input delivery) error {
	q := r.query
	for rest, first := input.records, true; len(rest) > 0 || first; first = false {
		n := min(1, len(rest))
		for n < len(rest) && r.shake.IntN(4) > 0 && r.mayArriveTogether(input.topic, rest[:n+1]) {
			n++
		}
		for _, rec := range rest[:n] {
			q.runner.Feed(input.topic, r.partitionOf(input.topic, rec), rec)
		}
		rest = rest[n:]
		err := q.runner.Run()
		if err == nil && r.depends.commits {
			err = q.runner.Commit()
		}
		if err == nil && r.shake.IntN(2) == 0 {
			err = r.interrupt(q)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rerun) mayArriveTogether(topic string, records []record.Record) bool {
	p := r.query.def.Plan
	return !r.depends.commits && !racesItself(p, topic) && (r.depends.partitions || keepsOrder(p, []delivery{{topic, records}}))
}
