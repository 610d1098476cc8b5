package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/internal/format"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

type overview struct {
	Version      string   `json:"version"`
	ServiceID    string   `json:"serviceId"`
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
	Name      string `json:"name"`
	Table     bool   `json:"table"`
	Topic     string `json:"topic"`
	Format    string `json:"format"`
	Statement string `json:"statement"`
}

type query struct {
	ID        string           `json:"id"`
	Statement string           `json:"statement"`
	State     string           `json:"state"`
	Sources   []string         `json:"sources"`
	Sink      string           `json:"sink"`
	Rate      float64          `json:"rate"`
	Lag       int64            `json:"lag"`
	Drops     map[string]int64 `json:"drops,omitempty"`
	Errors    []string         `json:"errors,omitempty"`
	Tasks     []task           `json:"tasks"`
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

func (s *console) overview(r *http.Request) (any, error) {
	cluster, err := s.client.Admin().GetClusterStatus(r.Context(), &pb.GetClusterStatusRequest{Tasks: true})
	if err != nil {
		return nil, err
	}
	shown, err := s.client.NewSession().Exec(r.Context(), "SHOW STREAMS; SHOW TABLES;")
	if err != nil {
		return nil, err
	}
	return overview{
		Version: version.Number, ServiceID: cluster.ServiceId, Problems: cluster.Problems,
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
	return source{s.Name, s.Table, s.Topic.GetName(), format.Name(s.Topic.GetValue().GetFormat()), s.Statement}
}

func queryOf(q *pb.QueryDescription) query {
	return query{
		ID: q.Id, Statement: q.Statement, State: stateName(q.State), Sources: q.Sources, Sink: q.Sink,
		Rate: q.RecordsPerSecond, Lag: q.Lag, Drops: q.Drops, Errors: q.Errors, Tasks: lists.Map(q.Tasks, taskOf),
	}
}

func taskOf(t *pb.TaskStatus) task {
	return task{
		Name: fmt.Sprintf("%d/%d", t.Task.Fragment, t.Task.Partition), State: stateName(t.State), Worker: t.Worker, Standbys: t.Standbys,
		Rate: t.Report.GetRecordsPerSecond(), Lag: max(0, t.Report.GetLag()), StateBytes: t.Report.GetStateBytes(),
	}
}

type recordError struct {
	Time    int64  `json:"time"`
	Query   string `json:"query"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Place   string `json:"place"`
}

// logEntry is the part of a record of the processing log that the console shows.
type logEntry struct {
	Time          int64
	Query, Reason string
	Message       struct {
		DeserializationError, RecordProcessingError, ProductionError struct{ ErrorMessage string }
	}
	Source struct {
		Topic             string
		Partition, Offset int64
	}
}

// recentErrors lists the newest first. Anyone may write to the log's topic, so it skips what is not an entry.
func (s *console) recentErrors(r *http.Request) (any, error) {
	values, err := s.log(r.Context())
	found := []recordError{}
	for _, value := range slices.Backward(values) {
		var e logEntry
		if json.Unmarshal(value, &e) != nil || e.Query == "" {
			continue
		}
		message := cmp.Or(e.Message.DeserializationError, e.Message.RecordProcessingError, e.Message.ProductionError).ErrorMessage
		place := fmt.Sprintf("%s, partition %d, offset %d", e.Source.Topic, e.Source.Partition, e.Source.Offset)
		found = append(found, recordError{e.Time, e.Query, e.Reason, shorten(message), place})
	}
	slices.SortStableFunc(found, func(a, b recordError) int { return cmp.Compare(b.Time, a.Time) })
	return found, err
}
