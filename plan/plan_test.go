package plan_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// world carries out actions in memory, as a coordinator would.
type world struct {
	catalog  *pb.Catalog
	session  *pb.Session
	topics   map[string]*plan.TopicInfo
	registry registry.Client
	outage   error
	uids     int
}

func newWorld() *world {
	schemas := registry.NewMemory()
	schemas.Put("people-value", &registry.Schema{ID: 7, Type: registry.Avro, Text: `{"type": "record", "name": "Person", "fields": [
		{"name": "name", "type": "string"}, {"name": "age", "type": ["null", "int"], "default": null}]}`})
	return &world{registry: schemas, topics: map[string]*plan.TopicInfo{
		"orders": {Partitions: 4, Replicas: 3, RetentionMs: 1000},
		"people": {Partitions: 4, Replicas: 1, Compacted: true},
	}}
}

func (w *world) DescribeTopic(_ context.Context, name string) (*plan.TopicInfo, error) {
	return w.topics[name], w.outage
}
func (w *world) Registry() registry.Client { return w.registry }
func (w *world) Now() time.Time            { return time.UnixMilli(5000) }
func (w *world) Positions() plan.Positions { return positions{} }
func (w *world) NewUID() string {
	w.uids++
	return fmt.Sprint("uid", w.uids)
}

func (w *world) compile(t *testing.T, sql string, parameters ...*pb.Value) (plan.Action, error) {
	statement, err := syntax.Parse(sql, plan.Variables(w.catalog, w.session))
	if err != nil {
		return nil, err
	}
	catalog, session := proto.CloneOf(w.catalog), proto.CloneOf(w.session)
	action, err := plan.Compile(t.Context(), statement, w.catalog, w.session, parameters, w)
	if !proto.Equal(catalog, w.catalog) || !proto.Equal(session, w.session) {
		t.Fatalf("%s changed its inputs", sql)
	}
	return action, err
}

// run returns what a statement did, as lines of text.
func (w *world) run(t *testing.T, sql string, parameters ...*pb.Value) []string {
	action, err := w.compile(t, sql, parameters...)
	if _, mistake := errors.AsType[*syntax.Error](err); mistake {
		return []string{"refused: " + err.Error()}
	}
	must(t, err)
	switch a := action.(type) {
	case *plan.Change:
		return w.change(t, a)
	case *plan.SessionChange:
		w.session = a.Session
		return append([]string{a.Message}, a.Warnings...)
	case *plan.Insert:
		return w.records(t, a)
	case *plan.Explain:
		return strings.Split(strings.TrimSpace(strings.ReplaceAll(a.Text(map[uint32]string{1: "a note"}), "\n\n", "\n")), "\n")
	case *plan.Push:
		if len(a.Query.GetStart()) > 0 {
			return []string{"push from " + plan.StartOffsets(a.Query)}
		}
		return []string{fmt.Sprintf("%s, bounded %t: %v", a.Query.GetId(), a.Bounded, types.FieldsFromProto(a.Header.GetColumns()))}
	case *plan.Pull:
		return []string{fmt.Sprintf("pull from %s: %v", a.Plan.GetQueryId(), types.FieldsFromProto(a.Header.GetColumns()))}
	}
	return []string{fmt.Sprintf("%T", action)}
}

func (w *world) change(t *testing.T, change *plan.Change) []string {
	lines := append([]string{change.Message}, change.Warnings...)
	for _, topic := range change.CreateTopics {
		w.topics[topic.Name] = &plan.TopicInfo{Partitions: topic.Partitions, Replicas: topic.Replicas}
		lines = append(lines, fmt.Sprint("create topic ", topic))
	}
	for _, serde := range change.Register {
		must(t, format.Register(t.Context(), w.registry, serde))
		lines = append(lines, fmt.Sprint("register ", serde.GetSubject(), " ", types.FieldsFromProto(serde.GetColumns())))
	}
	for _, topic := range change.DeleteTopics {
		delete(w.topics, topic)
		lines = append(lines, fmt.Sprint("delete topic ", topic, " and subjects ", change.DeleteSubjects))
	}
	for _, source := range change.Catalog.GetPutSources() {
		lines = append(lines, source.GetStatement())
	}
	for _, query := range change.Catalog.GetPutQueries() {
		lines = append(lines, fmt.Sprintf("put %s (%s, generation %d, paused %t) %v",
			query.GetId(), query.GetUid(), query.GetGeneration(), query.GetPaused(), query.GetProperties()))
	}
	for _, query := range change.Catalog.GetPutQueries() {
		for _, start := range query.GetStart() {
			lines = append(lines, fmt.Sprint("start node ", start.GetNode(), " at ", start.GetOffsets()))
		}
	}
	for _, query := range change.Catalog.GetPutQueries() {
		if next := query.GetRebuild().GetNext(); next != nil {
			lines = append(lines, fmt.Sprintf("build %s, which reads %d offsets: %s", next.GetUid(), change.Reads, next.GetStatement()))
		}
	}
	if dropped := change.Catalog.GetDropQueries(); dropped != nil {
		lines = append(lines, fmt.Sprint("stop ", dropped))
	}
	before := proto.CloneOf(w.catalog)
	next, err := plan.Apply(w.catalog, change.Catalog)
	if must(t, err); !proto.Equal(before, w.catalog) {
		t.Fatal("Apply changed its input")
	}
	w.catalog = next
	return lines
}

func (w *world) records(t *testing.T, insert *plan.Insert) []string {
	encoder, err := format.NewRecordEncoder(insert.Topic, w.registry)
	must(t, err)
	var lines []string
	for row, meta := range insert.Batch.Meta {
		var record format.Record
		_, err := encoder.Encode(nil, insert.Batch, row, &record)
		must(t, err)
		lines = append(lines, fmt.Sprintf("%s at %d: key %#q, value %#q", insert.Topic.GetName(), meta.Time, record.Key, record.Value))
	}
	return lines
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestTranscripts runs each file's statements, one a line, from an empty catalog.
// The indented lines after a statement are what it must do.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			must(t, err)
			var got strings.Builder
			w := newWorld()
			for line := range strings.Lines(string(want)) {
				if strings.HasPrefix(line, "  ") {
					continue
				}
				if got.WriteString(line); line == "\n" || strings.HasPrefix(line, "--") {
					continue
				}
				got.WriteString("  " + strings.Join(w.run(t, line), "\n  ") + "\n")
				if !*update && !strings.HasPrefix(string(want), got.String()) {
					t.Fatalf("the transcript differs at\n%s", got.String()[strings.LastIndex(got.String(), line):])
				}
			}
			if *update {
				must(t, os.WriteFile(path, []byte(got.String()), 0o600))
			} else if got.String() != string(want) {
				t.Fatal("the transcript has lines left over")
			}
		})
	}
}

const createOrders = "CREATE STREAM orders (id STRING KEY, n INT) WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON')"

func TestApplyRefusesAStaleChange(t *testing.T) {
	w := newWorld()
	action, err := w.compile(t, createOrders)
	must(t, err)
	w.run(t, "CREATE TYPE money AS DECIMAL(9, 2)")
	if _, err := plan.Apply(w.catalog, action.(*plan.Change).Catalog); !errors.Is(err, plan.ErrStale) {
		t.Errorf("got %v", err)
	}
}

func TestAnOutageIsNotTheUsersMistake(t *testing.T) {
	w := newWorld()
	w.outage = errors.New("no broker")
	_, err := w.compile(t, createOrders)
	if _, mistake := errors.AsType[*syntax.Error](err); mistake || !errors.Is(err, w.outage) {
		t.Errorf("got %v", err)
	}
}

func TestRegistryFormatNeedsARegistry(t *testing.T) {
	w := newWorld()
	w.registry = nil
	if got := w.run(t, strings.Replace(createOrders, "JSON", "AVRO", 1))[0]; !strings.Contains(got, "needs a schema registry") {
		t.Error(got)
	}
}

func TestNewQueriesSeeAddedPartitions(t *testing.T) {
	w := newWorld()
	w.run(t, createOrders)
	w.topics["orders"].Partitions = 6
	w.run(t, "CREATE STREAM copy AS SELECT * FROM orders")
	tasks := w.catalog.GetQueries()["CSAS_COPY_0"].GetPlan().GetFragments()[0].GetPartitions()
	if tasks != 6 || w.topics["COPY"].Partitions != 6 {
		t.Errorf("%d tasks, %d partitions", tasks, w.topics["COPY"].Partitions)
	}
}

func TestParametersStayValues(t *testing.T) {
	w := newWorld()
	w.run(t, createOrders)
	got := w.run(t, "INSERT INTO orders VALUES (?, ? + 1)",
		&pb.Value{Kind: &pb.Value_String_{String_: "'); DROP"}}, &pb.Value{Kind: &pb.Value_Integer{Integer: 1}})[0]
	if want := "orders at 5000: key `'); DROP`, value `{\"N\":2}`"; got != want {
		t.Error(got)
	}
}

func TestLayoutConvertsRows(t *testing.T) {
	w := newWorld()
	w.run(t, createOrders)
	layout, err := plan.InsertLayout(w.catalog, syntax.Name{Value: "ORDERS"}, []syntax.Name{{Value: "N"}, {Value: "ROWTIME"}})
	must(t, err)
	text := func(s string) *pb.Value { return &pb.Value{Kind: &pb.Value_String_{String_: s}} }
	batch := layout.NewBatch()
	must(t, layout.Append(batch, []*pb.Value{text("12"), text("34")}, w.Now()))
	must(t, layout.Append(batch, []*pb.Value{nil, nil}, w.Now()))
	got := strings.Join(w.records(t, &plan.Insert{Topic: layout.Source.GetTopic(), Batch: batch}), "; ")
	if want := "orders at 34: key ``, value `{\"N\":12}`; orders at 5000: key ``, value `{\"N\":null}`"; got != want {
		t.Error(got)
	}
	if err := layout.Append(batch, []*pb.Value{text("many"), nil}, w.Now()); err == nil || !strings.Contains(err.Error(), "column N") {
		t.Errorf("got %v", err)
	}
}

func TestSessionOverridesSystem(t *testing.T) {
	w := newWorld()
	w.run(t, createOrders)
	w.run(t, "ALTER SYSTEM 'commit.interval.ms' = '700'")
	w.run(t, "ALTER SYSTEM 'max.task.idle.ms' = '5'")
	w.session = &pb.Session{Properties: map[string]string{
		"ksql.streams.max.task.idle.ms": "-1", "statestore.cache.max.bytes": "0", "linger.ms": "1", "ksql.nested.error.set.null": "FALSE",
	}}
	w.run(t, "CREATE STREAM copy AS SELECT * FROM orders")
	want := &pb.QuerySettings{CommitIntervalMs: 700, MaxIdleMs: -1, Expressions: &pb.ExprSettings{NestedErrorsFail: true}}
	if got := w.catalog.GetQueries()["CSAS_COPY_0"].GetPlan().GetSettings(); !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	properties, err := plan.Properties(w.catalog, w.session)
	must(t, err)
	for _, want := range []string{"{commit.interval.ms 700  SYSTEM}", "{max.task.idle.ms -1 0 SESSION}", "{ksql.lambdas.enabled true true DEFAULT}"} {
		if !strings.Contains(fmt.Sprint(properties), want) {
			t.Errorf("%s is not in %v", want, properties)
		}
	}
}

func TestReferenceExamplesCompile(t *testing.T) {
	page, err := os.ReadFile("../docs/sql.md")
	must(t, err)
	w := newWorld()
	clear(w.topics)
	for _, block := range strings.Split(string(page), "```sql\n")[1:] {
		sql, _, _ := strings.Cut(block, "```")
		for _, piece := range syntax.Split(sql).Statements {
			if got := w.run(t, piece.SourceText())[0]; strings.HasPrefix(got, "refused") {
				t.Errorf("%s\n%s", piece.SourceText(), got)
			}
		}
	}
}
