// Package local runs all the tasks of one query on the caller's goroutine, with shuffles
// in memory. Push queries and SQL tests run on it. A Runner is not safe to share.
package local

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/worker/state"
	"github.com/sluice-sql/sluice/worker/task"
)

const (
	// A task takes this many steps in a row before the others have their turn.
	turnSteps = 16
	// With this much in the shuffles, only the source tasks that lag go on.
	shuffleBytes = 16 << 20
)

// Record is one Kafka record.
type Record = record.Record

// Config says where a query's records come from and go to. Callbacks that it has no use for may be nil.
type Config struct {
	// State keeps each task under TaskName. Nil is a new one in memory.
	State    *state.DB
	Registry registry.Client
	// Open, if set, gives the source partitions, in place of Feed.
	Open func(task.Input) record.Source
	// ListEnds is as for a task. It goes with Open, for a query that has a Chain.
	ListEnds func([]record.Partition) <-chan record.Ends
	// Output takes each sink record. Its key and value last only for the call.
	Output func(topic string, partition int32, r Record)
	// Deliver takes the rows of a transient query, which last only for the call.
	Deliver func(*vector.Batch) error
	Report  rowerror.Reporter
	// DeadLetterTopic, if set, is where Output gets the records that are left out.
	DeadLetterTopic string
	// Changelog takes each committed change of state; a nil value is a tombstone. Both last only for the call.
	Changelog func(task string, key, value []byte)
	// BatchRows bounds the rows of a step. Zero is the default.
	BatchRows int
	// OnePartition runs one task for each fragment, whatever the plan says. Feed only partition 0.
	OnePartition bool
	// Clock tells the records that lie ahead of it. Nil is the machine's.
	Clock func() time.Time
	// Now, if set, is the clock for an idle timeout. It is only for input that comes by Feed.
	Now func() time.Time
}

// TransientPrefix starts the uid of a push query, whose state shares a worker's budget and disk with that of tasks.
const TransientPrefix = "~"

// TaskName is the name of a task's state.
func TaskName(queryUID string, fragment uint32, partition int32) string {
	return fmt.Sprintf("%s/%d/%d", queryUID, fragment, partition)
}

// Runner runs one query. After an error it can only be closed.
type Runner struct {
	cfg   Config
	tasks []*running
	// sources has a log for each Scan of a partition; shuffles, for the one reader of each.
	sources  map[record.Partition][]*record.Log
	shuffles map[record.Partition]*record.Log
	scratch  []task.Position
}

type running struct {
	*task.Task
	name  string
	state *state.Task
	// logs holds the inputs that are in memory, in the order of Positions.
	logs                        []*record.Log
	readsShuffle, writesShuffle bool
}

// New builds the query's tasks, which carry on from what cfg.State holds.
func New(query *pb.Query, cfg Config) (*Runner, error) {
	if cfg.State == nil {
		cfg.State = state.Open(state.NewMemoryDisk(), math.MaxInt64)
	}
	if cfg.ListEnds == nil {
		cfg.ListEnds = listNoEnds
	}
	if cfg.OnePartition {
		query = proto.CloneOf(query)
		for _, fragment := range query.Plan.GetFragments() {
			fragment.Partitions = 1
			for _, node := range fragment.Nodes {
				if topic := node.GetScan().GetTopic(); topic != nil {
					topic.Partitions = 1
				}
			}
		}
	}
	r := &Runner{cfg: cfg, sources: map[record.Partition][]*record.Log{}, shuffles: map[record.Partition]*record.Log{}}
	for _, fragment := range query.Plan.GetFragments() {
		for partition := range fragment.Partitions {
			if err := r.add(query, fragment, partition); err != nil {
				return nil, errors.Join(err, r.Close())
			}
		}
	}
	return r, nil
}

func (r *Runner) add(query *pb.Query, fragment *pb.Fragment, partition int32) error {
	t := &running{name: TaskName(query.Uid, fragment.Id, partition)}
	for _, node := range fragment.Nodes {
		t.writesShuffle = t.writesShuffle || node.GetShuffleWrite() != nil
	}
	var err error
	if t.state, err = r.cfg.State.Task(t.name); err != nil {
		return err
	}
	t.Task, err = task.New(task.Config{
		Query: query, Fragment: fragment.Id, Partition: partition, State: t.state, Registry: r.cfg.Registry,
		// No Kafka topic has a space in its name.
		ShuffleTopic: func(id uint32) string { return fmt.Sprint("shuffle ", id) },
		Open:         func(in task.Input) record.Source { return r.open(t, in) },
		Output:       (*output)(r), Deliver: r.cfg.Deliver, Report: r.cfg.Report, BatchRows: r.cfg.BatchRows,
		Clock: r.cfg.Clock, Now: r.cfg.Now, ListEnds: r.cfg.ListEnds, DeadLetterTopic: r.cfg.DeadLetterTopic,
	})
	if err != nil {
		return errors.Join(err, t.state.Close())
	}
	r.tasks = append(r.tasks, t)
	return nil
}

// listNoEnds leaves a task with the ends that it has seen itself, which in memory are never stale.
func listNoEnds([]record.Partition) <-chan record.Ends {
	answer := make(chan record.Ends, 1)
	answer <- record.Ends{}
	return answer
}

// TimeoutRunning reports whether part of an idle timeout has passed, which a new Runner would wait for again.
func (r *Runner) TimeoutRunning() bool {
	return slices.ContainsFunc(r.tasks, func(t *running) bool { return t.TimeoutRunning() })
}

func (r *Runner) open(t *running, in task.Input) record.Source {
	if in.Extra && r.cfg.Open == nil {
		return record.NewLog(0) // A query that is fed finds nothing in the topic that it takes over.
	}
	if in.Extra {
		return r.cfg.Open(in)
	}
	if !in.Shuffle && r.cfg.Open != nil {
		t.logs = append(t.logs, nil)
		return r.cfg.Open(in)
	}
	log := record.NewLog(in.Offset)
	t.logs = append(t.logs, log)
	if in.Shuffle {
		r.shuffles[in.Partition], t.readsShuffle = log, true
	} else {
		r.sources[in.Partition] = append(r.sources[in.Partition], log)
	}
	return log
}

type output Runner

func (o *output) Write(to record.Partition, r *record.Record) {
	if log := o.shuffles[to]; log != nil {
		log.Append(*r)
	} else if o.cfg.Output != nil {
		o.cfg.Output(to.Topic, to.Index, *r)
	}
}

// Feed appends copies of records to a source partition, if the query reads it. A record
// keeps its Offset if that is past the last one's, and else gets the next.
func (r *Runner) Feed(topic string, partition int32, records ...Record) {
	for _, log := range r.sources[record.Partition{Topic: topic, Index: partition}] {
		for _, rec := range records {
			log.Append(rec)
		}
	}
}

// Replay is Feed for records that a partition already holds: each Scan gets those from its own start on.
func (r *Runner) Replay(topic string, partition int32, records ...Record) {
	for _, log := range r.sources[record.Partition{Topic: topic, Index: partition}] {
		for _, rec := range records {
			if rec.Offset >= log.End() {
				log.Append(rec)
			}
		}
	}
}

// Run processes input until there is none left. Merged table updates wait for Commit.
func (r *Runner) Run() error {
	for {
		if worked, err := r.Round(); err != nil || !worked {
			return err
		}
	}
}

// Round gives each task a turn, and reports whether any got anywhere.
func (r *Runner) Round() (worked bool, err error) {
	latest := r.pace()
	for _, t := range r.tasks {
		if feeding, _ := t.Sending(); feeding && !t.readsShuffle && t.Time() > latest {
			continue
		}
		stepped, err := r.turn(t)
		if err != nil {
			return false, err
		}
		worked = worked || stepped
	}
	return worked, nil
}

// pace returns the record time past which source tasks must wait.
func (r *Runner) pace() int64 {
	latest, held := int64(math.MaxInt64), 0
	for _, log := range r.shuffles {
		held += log.Bytes()
	}
	for _, t := range r.tasks {
		if feeding, _ := t.Sending(); feeding && !t.readsShuffle && held > shuffleBytes {
			latest = min(latest, t.Time())
		}
	}
	return latest
}

func (r *Runner) turn(t *running) (worked bool, err error) {
	for range turnSteps {
		stepped, err := t.Step()
		if err != nil {
			return false, err
		}
		if !stepped {
			break
		}
		worked = true
		t.state.Trim()
	}
	if worked {
		r.scratch = t.Positions(r.scratch[:0])
		for i, log := range t.logs {
			if log != nil {
				log.Trim(r.scratch[i].Offset)
			}
		}
	}
	// Rows and progress reach a shuffle's readers at a commit.
	if t.Dirty() && (t.writesShuffle || t.state.DirtyBytes() > r.cfg.State.Budget()/16) {
		return true, r.commit(t)
	}
	return worked, nil
}

func (r *Runner) commit(t *running) error {
	offset := t.state.Position().Offset
	err := t.Prepare(func(key, value []byte) {
		offset++
		if r.cfg.Changelog != nil {
			r.cfg.Changelog(t.name, key, value)
		}
	})
	if err == nil {
		t.state.Commit(offset, time.Now())
	}
	return err
}

// Flush commits each task as it stands, which emits its merged updates.
func (r *Runner) Flush() error {
	for _, t := range r.tasks {
		if t.Dirty() {
			if err := r.commit(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// Commit processes all input and commits it. The shuffles are then empty, so a new Runner can carry on from the state.
func (r *Runner) Commit() error {
	// The merged updates that a commit releases may start a fan-out that does not end within it.
	for {
		if err := r.Run(); err != nil {
			return err
		}
		if err := r.Flush(); err != nil || !slices.ContainsFunc(r.tasks, func(t *running) bool { return t.Pending() }) {
			return err
		}
	}
}

// Positions returns how far each task has got in each of its inputs.
func (r *Runner) Positions() []task.Position {
	var positions []task.Position
	for _, t := range r.tasks {
		positions = t.Positions(positions)
	}
	return positions
}

// State returns the state of a fragment's tasks by partition, for pull queries.
func (r *Runner) State(queryUID string, fragment uint32) []*state.Task {
	var states []*state.Task
	for _, t := range r.tasks {
		if t.name == TaskName(queryUID, fragment, int32(len(states))) {
			states = append(states, t.state)
		}
	}
	return states
}

// Close stops the query and saves its committed state.
func (r *Runner) Close() error { return r.stop((*state.Task).Close) }

// Drop stops the query and deletes its state.
func (r *Runner) Drop() error { return r.stop((*state.Task).Drop) }

func (r *Runner) stop(release func(*state.Task) error) (err error) {
	for _, t := range r.tasks {
		t.Close()
		t.state.Abort()
		err = errors.Join(err, release(t.state))
	}
	r.tasks = nil
	return err
}
