package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type overview struct {
	// Time is the server's, in epoch milliseconds like all times here. The browser's clock may be far from it.
	Time         int64    `json:"time"`
	Coordinators []node   `json:"coordinators"`
	Workers      []node   `json:"workers"`
	Sources      []source `json:"sources"`
	Queries      []query  `json:"queries"`
	Problems     []string `json:"problems,omitempty"`
}

type node struct {
	Address string `json:"address"`
	State   string `json:"state"`
	Zone    string `json:"zone,omitempty"`
}

type source struct {
	Name      string   `json:"name"`
	Table     bool     `json:"table"`
	Topic     string   `json:"topic"`
	Format    string   `json:"format"`
	Columns   []column `json:"columns"`
	Statement string   `json:"statement"`
	// Query is the id of the one that was created with it, if any.
	Query string `json:"query"`
}

type query struct {
	ID         string       `json:"id"`
	Statement  string       `json:"statement"`
	State      string       `json:"state"`
	Sources    []string     `json:"sources"`
	Sink       string       `json:"sink"`
	Rate       float64      `json:"rate"`
	Lag        int64        `json:"lag"`
	Samples    []sample     `json:"samples"`
	Failures   []string     `json:"failures"`
	Warnings   []string     `json:"warnings"`
	Errors     []errorCount `json:"errors"`
	JoinMisses int64        `json:"joinMisses"`
	Rebuild    *rebuild     `json:"rebuild,omitempty"`
	Tasks      []task       `json:"tasks"`
}

type sample struct {
	Time int64   `json:"time"`
	Rate float64 `json:"rate"`
	Lag  int64   `json:"lag"`
}

// errorCount is the records that have had one kind of error, since the query's start.
type errorCount struct {
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
	// Dropped is false if the records went on, such as with NULL for an expression.
	Dropped bool         `json:"dropped"`
	Latest  *recordError `json:"latest,omitempty"`
}

type recordError struct {
	Time    int64  `json:"time"`
	Message string `json:"message"`
	Place   string `json:"place"`
}

type rebuild struct {
	Text    string `json:"text"`
	Read    int64  `json:"read"`
	Left    int64  `json:"left"`
	Failing bool   `json:"failing"`
}

type task struct {
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Worker     string   `json:"worker"`
	Standbys   []string `json:"standbys,omitempty"`
	Rate       float64  `json:"rate"`
	Lag        int64    `json:"lag"`
	StateBytes int64    `json:"stateBytes"`
}

// overview leaves out the samples up to the time in the parameter "after", which the page already has.
func (s *console) overview(r *http.Request) (any, error) {
	after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64)
	cluster, err := s.client.Admin().GetClusterStatus(r.Context(), &pb.GetClusterStatusRequest{Tasks: true, SamplesAfter: &after})
	if err != nil {
		return nil, err
	}
	shown, err := s.client.NewSession().Exec(r.Context(), "SHOW STREAMS; SHOW TABLES;")
	if err != nil {
		return nil, err
	}
	return overview{
		Time: time.Now().UnixMilli(), Problems: cluster.Problems,
		Coordinators: lists.Map(cluster.Coordinators, coordinatorOf),
		Workers:      lists.Map(cluster.Workers, func(w *pb.WorkerStatus) node { return node{w.Address, stateName(w.State), w.Zone} }),
		Sources:      lists.Map(slices.Concat(shown[0].GetSources().GetSources(), shown[1].GetSources().GetSources()), sourceOf),
		Queries:      lists.Map(cluster.Queries, queryOf),
	}, nil
}

func stateName(state fmt.Stringer) string {
	_, name, _ := strings.Cut(state.String(), "STATE_")
	return strings.ToLower(name)
}

func coordinatorOf(c *pb.CoordinatorStatus) node {
	state := "unreachable"
	if c.Leader {
		state = "leader"
	} else if c.Reachable {
		state = "follower"
	}
	return node{Address: c.Address, State: state}
}

func sourceOf(description *pb.SourceDescription) source {
	s := description.Source
	columns := lists.Map(s.Columns, func(c *pb.Column) column {
		return column{Name: cellOf(c.Name), Type: types.FromProto(c.Type).String(), Key: c.Role == pb.Column_ROLE_KEY}
	})
	return source{s.Name, s.Table, s.Topic.GetName(), format.Name(s.Topic.GetValue().GetFormat()), columns, s.Statement, s.QueryId}
}

func queryOf(q *pb.QueryDescription) query {
	described := query{
		ID: q.Id, Statement: q.Statement, State: stateName(q.State), Sources: q.Sources, Sink: q.Sink, Rate: q.RecordsPerSecond, Lag: q.Lag,
		Samples:  lists.Map(q.Samples, func(s *pb.QuerySample) sample { return sample{s.Time, s.RecordsPerSecond, s.Lag} }),
		Failures: lists.Map(q.Errors, display.Printable), Warnings: lists.Map(q.Warnings, display.Printable),
		Errors:     append(errorCounts(q, q.Drops, true), errorCounts(q, q.ValueErrors, false)...),
		JoinMisses: q.JoinMisses, Tasks: lists.Map(q.Tasks, taskOf),
	}
	for _, lost := range q.LostInput {
		described.Warnings = append(described.Warnings, fmt.Sprintf("it went past lost input in %s, partition %d: %s", lost.Topic, lost.Partition, pb.LostText(lost)))
	}
	if r := q.Rebuild; r != nil {
		described.Rebuild = &rebuild{display.Printable(pb.RebuildText(q)), r.Read, r.Left, len(r.Next.GetErrors()) > 0}
	}
	return described
}

func errorCounts(q *pb.QueryDescription, counts map[string]int64, dropped bool) []errorCount {
	return lists.Map(slices.Sorted(maps.Keys(counts)), func(reason string) errorCount {
		count := errorCount{Reason: reason, Count: counts[reason], Dropped: dropped}
		for _, e := range q.LatestErrors {
			if e.Reason == reason {
				count.Latest = &recordError{e.Time, display.Printable(e.Message), fmt.Sprintf("%s, partition %d, offset %d", e.Topic, e.Partition, e.Offset)}
			}
		}
		return count
	})
}

func taskOf(t *pb.TaskStatus) task {
	return task{
		Name: fmt.Sprintf("%d/%d", t.Task.Fragment, t.Task.Partition), State: stateName(t.State), Worker: t.Worker, Standbys: t.Standbys,
		Rate: t.Report.GetRecordsPerSecond(), Lag: max(0, t.Report.GetLag()), StateBytes: t.Report.GetStateBytes(),
	}
}
