package shell

import (
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/data/display"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ShowStatus prints a cluster's status: as tables, or in the JSON format as the API's one message.
func (s *Shell) ShowStatus(status *pb.GetClusterStatusResponse) error {
	if s.format == JSON {
		return s.showStatusJSON(status)
	}
	coordinators := newReport(fmt.Sprintf("Coordinators of %s, at cluster version %s", status.GetServiceId(), versionName(status.GetClusterVersion())), "ID", "Address", "State", "Supports")
	for _, c := range status.GetCoordinators() {
		state := "FOLLOWER"
		if c.GetLeader() {
			state = "LEADER"
		} else if !c.GetReachable() {
			state = "UNREACHABLE"
		}
		coordinators.add(c.GetId(), c.GetAddress(), state, versionName(c.GetSupportedVersion()))
	}
	workers := newReport("Workers", "ID", "Address", "Zone", "State", "Tasks", "Standbys", "Supports")
	for _, w := range status.GetWorkers() {
		workers.add(w.GetId(), w.GetAddress(), w.GetZone(), stateName(w.GetState()), w.GetActiveTasks(), w.GetStandbyTasks(), versionName(w.GetSupportedVersion()))
	}
	queries := newReport("Queries", "ID", "State", "Sink", "Lag", "Records/s", "Errors")
	tasks := newReport("Tasks", "Query", "Fragment", "Partition", "State", "Worker", "Standbys")
	for _, q := range status.GetQueries() {
		queries.add(q.GetId(), stateName(q.GetState()), q.GetSink(), q.GetLag(), int64(q.GetRecordsPerSecond()), strings.Join(q.GetErrors(), "; "))
		for _, t := range q.GetTasks() {
			tasks.add(q.GetId(), t.GetTask().GetFragment(), t.GetTask().GetPartition(), stateName(t.GetState()), t.GetWorker(), strings.Join(t.GetStandbys(), ", "))
		}
	}
	result := &client.Result{Tables: []*pb.ResultTable{coordinators.ResultTable, workers.ResultTable, queries.ResultTable}, Warnings: status.GetProblems()}
	for _, q := range status.GetQueries() {
		if text := pb.RebuildText(q); text != "" {
			result.Warnings = append(result.Warnings, q.GetId()+": "+text)
		}
	}
	if len(tasks.Rows) > 0 {
		result.Tables = append(result.Tables, tasks.ResultTable)
	}
	return s.show(result)
}

func (s *Shell) showStatusJSON(status *pb.GetClusterStatusResponse) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(status)
	if err == nil {
		text, err = json.Marshal(json.RawMessage(text)) // protojson varies its spacing on purpose.
	}
	if err != nil {
		return err
	}
	var safe []byte
	for _, r := range string(text) {
		safe = display.AppendJSONRune(safe, r)
	}
	_, err = fmt.Fprintf(s.out, "%s\n", safe)
	return err
}

func versionName(version uint32) string {
	if version == 0 {
		return "unknown"
	}
	return fmt.Sprint(version)
}

func stateName(state fmt.Stringer) string {
	_, name, _ := strings.Cut(state.String(), "STATE_")
	return name
}

// report is a table of text and counts.
type report struct{ *pb.ResultTable }

func newReport(title string, columns ...string) report {
	r := report{&pb.ResultTable{Title: title}}
	for _, name := range columns {
		r.Columns = append(r.Columns, &pb.Field{Name: name, Type: &pb.Type{Kind: pb.TypeKind_TYPE_KIND_STRING}})
	}
	return r
}

func (r report) add(cells ...any) {
	row := &pb.Row{}
	for i, cell := range cells {
		if _, isText := cell.(string); !isText {
			r.Columns[i].Type.Kind = pb.TypeKind_TYPE_KIND_BIGINT
		}
		row.Values = append(row.Values, &pb.Value{Kind: &pb.Value_String_{String_: fmt.Sprint(cell)}})
	}
	r.Rows = append(r.Rows, row)
}
