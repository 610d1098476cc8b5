package sqltest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/local"
)

// A record that has passed through this many queries is going round in a circle.
const maxHops = 1000

// query is a running persistent query.
type query struct {
	def    *pb.Query
	runner *local.Runner
	// inbox waits while the query is paused; outbox, until the query's turn ends.
	inbox, outbox []delivery
	// changelogs holds each task's compacted changelog, in a shaken case.
	changelogs map[string]map[string][]byte
	history    history
	// rerun says that def has the partitions to run on. Otherwise there is one.
	rerun bool
}

type delivery struct {
	topic   string
	records []record.Record
}

// queryFailure is an error that stopped a running query.
type queryFailure struct {
	id    string
	cause error
}

func (f *queryFailure) Error() string { return fmt.Sprintf("query %s failed: %v", f.id, f.cause) }

func (q *query) failure(err error) error {
	if err == nil {
		return nil
	}
	q.history.failed = true
	return &queryFailure{q.def.Id, err}
}

// scans lists the topic of each Scan, and sinks that of each Sink.
func (q *query) topics() (scans, sinks []string) {
	for node := range plannode.All(q.def.Plan) {
		if scan := node.GetScan(); scan != nil {
			scans = append(scans, scan.Topic.Name)
		} else if sink := node.GetSink(); sink != nil {
			sinks = append(sinks, sink.Topic.Name)
		}
	}
	return scans, sinks
}

// putQuery starts a query, or restarts it on its state with a new definition.
func (e *engine) putQuery(def *pb.Query) error {
	var q *query
	if i := slices.IndexFunc(e.queries, func(q *query) bool { return q.def.Id == def.Id }); i >= 0 {
		q = e.queries[i]
		if err := errors.Join(q.runner.Commit(), q.runner.Close()); err != nil {
			return q.failure(err)
		}
		// The empty delivery gives it a turn, in which a table emits its differences.
		q.def, q.inbox = def, append(q.inbox, delivery{})
		e.noteDefinition(q, nil)
		if err := e.start(q); err != nil {
			return err
		}
		return e.turn(q)
	}
	q = &query{def: def, changelogs: map[string]map[string][]byte{}}
	if err := e.start(q); err != nil {
		return err
	}
	e.queries = append(e.queries, q)
	var backlog []delivery
	if scans, _ := q.topics(); e.replay || len(def.Start) > 0 {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(scans))) {
			q.runner.Replay(name, 0, e.topics[name].records...)
			backlog = append(backlog, delivery{name, e.topics[name].records})
		}
		q.inbox = append(q.inbox, delivery{})
	}
	e.noteDefinition(q, backlog)
	return e.turn(q)
}

func (e *engine) start(q *query) error {
	cfg := local.Config{
		State: e.state, Registry: e.registry, OnePartition: !q.rerun, Now: e.clockTime, Clock: e.presentTime, DeadLetterTopic: deadletter.Stream,
		Output: func(topic string, _ int32, r record.Record) {
			r.Key, r.Value = slices.Clone(r.Key), slices.Clone(r.Value)
			if r.Time == record.Now {
				r.Time = e.Now().UnixMilli()
			}
			output := delivery{topic, []record.Record{r}}
			q.outbox, q.history.outputs = append(q.outbox, output), append(q.history.outputs, output)
		},
		Report: func(reason rowerror.Reason, meta vector.Meta, err error) {
			q.history.reported = append(q.history.reported, reason)
			e.problems = append(e.problems, fmt.Sprintf("%s, offset %d, %s: %v", q.def.Id, meta.Offset, reason, err))
		},
	}
	if e.shake != nil {
		cfg.BatchRows, cfg.Changelog = 1<<e.shake.IntN(6), q.logChange
	}
	runner, err := local.New(q.def, cfg)
	if err != nil {
		return fmt.Errorf("start query %s: %w", q.def.Id, err)
	}
	q.runner = runner
	return nil
}

// write publishes a record that a query or a statement made.
func (e *engine) write(name string, r record.Record) error {
	t := e.topics[name]
	t.written = append(t.written, r)
	return e.publish(name, []record.Record{r})
}

// publish appends records to a topic and passes them through every query, depth first.
func (e *engine) publish(name string, records []record.Record) error {
	if e.hops++; e.hops > maxHops {
		return fmt.Errorf("the queries feed topic %s back to itself without end", name)
	}
	defer func() { e.hops-- }()
	t := e.topics[name]
	for i := range records {
		records[i].Offset = int64(len(t.records) + i)
	}
	t.records = append(t.records, records...)
	var readers []*query
	for _, q := range e.queries {
		if scans, _ := q.topics(); slices.Contains(scans, name) {
			readers = append(readers, q)
		}
	}
	for _, q := range readers {
		q.inbox = append(q.inbox, delivery{name, records})
		if err := e.turn(q); err != nil {
			return err
		}
	}
	return nil
}

// turn lets a query take its inbox, unless it is paused, and publishes what it wrote.
func (e *engine) turn(q *query) error {
	for !q.def.Paused && len(q.inbox) > 0 {
		next := q.inbox[0]
		q.inbox = q.inbox[1:]
		q.history.events = append(q.history.events, event{input: next, clock: e.clock})
		q.runner.Feed(next.topic, 0, next.records...)
		if err := q.runner.Run(); err != nil {
			return q.failure(err)
		}
		if err := e.disturb(q); err != nil {
			return err
		}
	}
	for len(q.outbox) > 0 {
		next := q.outbox[0]
		q.outbox = q.outbox[1:]
		if err := e.write(next.topic, next.records[0]); err != nil {
			return err
		}
	}
	return nil
}

// holdsUpdates reports whether output may wait for a commit: merged updates do, and so does the tombstone of a table's row that could not be written.
func (q *query) holdsUpdates() bool {
	refused := slices.Contains(q.history.reported, rowerror.Unwritable) || slices.Contains(q.history.reported, rowerror.BadTimestamp)
	return q.def.Plan.GetSettings().GetMergeUpdates() || refused && q.def.Plan.Materialization != nil
}

// commit brings out the table updates that queries merge until a commit.
func (e *engine) commit() error {
	for _, q := range e.queries {
		if !q.holdsUpdates() || q.def.Paused {
			continue
		}
		if err := q.runner.Commit(); err != nil {
			return q.failure(err)
		}
		if err := e.turn(q); err != nil {
			return err
		}
	}
	return nil
}
