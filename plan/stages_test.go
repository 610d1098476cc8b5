package plan_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// TestPlans runs testdata/plans/*.txt. Blank lines part the cases. A case has optional "#" comments,
// a line "command [option...]: SQL", and the expected output. The commands are:
//
//	columns   the result of a persistent query
//	plan      its plan
//	replace   the plan of a query that replaces the last one planned
//	push      a push query's plan
//	pull      a pull query's plan
//
// An option is a switch in bind.Options, "merge", "earliest", "into=SOURCE" or "?=JSON of a pb.Value".
// Any command prints an error in place of its result.
func TestPlans(t *testing.T) {
	files, err := filepath.Glob("testdata/plans/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s := session{catalog: testCatalog(t)}
			cases := strings.Split(strings.TrimSpace(readFile(t, file)), "\n\n")
			for i, text := range cases {
				lines := strings.Split(text, "\n")
				at := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "#") })
				got, want := s.run(t, lines[at]), strings.Join(lines[at+1:], "\n")
				if got != want && !*update {
					t.Errorf("%s\ngot:\n%s\nwant:\n%s", lines[at], got, want)
				}
				cases[i] = strings.Join(append(lines[:at+1], got), "\n")
			}
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type session struct {
	catalog *pb.Catalog
	running *pb.Plan
}

func (s *session) run(t *testing.T, line string) string {
	head, sql, _ := strings.Cut(line, ": ")
	words := strings.Fields(head)
	options, settings := s.options(t, words[1:])
	out, err := s.execute(words[0], parse(t, sql).(*syntax.Query), options, settings)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return strings.TrimSpace(fmt.Sprintf("error at %q: %s\n%s", mistake.Range.SourceText(), mistake.Message, mistake.Suggestion))
	} else if err != nil {
		return "refused: " + err.Error()
	}
	return out
}

func (s *session) options(t *testing.T, words []string) (options bind.Options, settings *pb.QuerySettings) {
	settings = &pb.QuerySettings{}
	for _, word := range words {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "merge":
			settings.MergeUpdates = true
		case "earliest":
			options.Start = bind.StartEarliest
		case "into":
			options.Target = s.catalog.Sources[value].Columns
		case "?":
			parameter := &pb.Value{}
			if err := protojson.Unmarshal([]byte(value), parameter); err != nil {
				t.Fatal(err)
			}
			options.Parameters = append(options.Parameters, parameter)
		default:
			reflect.ValueOf(&options).Elem().FieldByName(name).SetBool(true)
		}
	}
	return options, settings
}

func (s *session) execute(command string, query *syntax.Query, options bind.Options, settings *pb.QuerySettings) (string, error) {
	options.Kind = map[string]bind.Kind{"push": bind.Push, "pull": bind.Pull}[command]
	q, err := bind.Select(query, s.catalog, options)
	switch {
	case err != nil:
		return "", err
	case command == "columns":
		return describeResult(q), nil
	case q.Batch:
		batch, topics := plan.PlanBatch(q, settings)
		text := (&plan.Explain{Query: &pb.Query{Plan: topics}, Batch: batch}).Text(nil)
		return describeResult(q) + "\n" + strings.TrimSpace(strings.ReplaceAll(text, "\n\n", "\n")), nil
	case q.Lookup != nil:
		return describeResult(q) + "\n" + describePull(plan.PlanPull(q)), nil
	case options.Kind != bind.Persistent:
		return describePlan(plan.PlanTransient(q, settings)), nil
	}
	sink := &pb.Sink{Topic: topicOf("OUT", q.Columns)}
	var compiled *pb.Plan
	if command != "replace" {
		compiled = plan.PlanPersistent(q, sink, settings, false)
	} else if compiled, _, err = plan.PlanReplacement(q, s.running, sink, settings); err != nil {
		return "", err
	}
	s.running = compiled
	return describePlan(compiled), nil
}

func parse(t testing.TB, sql string) syntax.Statement {
	t.Helper()
	statement, err := syntax.Parse(sql, nil)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return statement
}

// testCatalog declares the sources of testdata/plans/catalog.sql. A SOURCE TABLE answers pull queries.
func testCatalog(t testing.TB) *pb.Catalog {
	catalog := &pb.Catalog{
		Sources: map[string]*pb.Source{}, Queries: map[string]*pb.Query{},
		Types: map[string]*pb.Type{"MONEY": types.Decimal(10, 2).Proto()},
	}
	roles := map[syntax.ColumnRole]pb.Column_Role{
		syntax.KeyColumn: pb.Column_ROLE_KEY, syntax.PrimaryKeyColumn: pb.Column_ROLE_KEY, syntax.HeaderColumn: pb.Column_ROLE_HEADER,
	}
	for line := range strings.Lines(readFile(t, "testdata/plans/catalog.sql")) {
		create := parse(t, line).(*syntax.CreateSource)
		source := &pb.Source{Name: create.Name.Value, Table: create.Kind == syntax.Table}
		for _, column := range create.Columns {
			columnType, err := bind.Type(column.Type, catalog)
			if err != nil {
				t.Fatal(err)
			}
			source.Columns = append(source.Columns, &pb.Column{Name: column.Name.Value, Type: columnType.Proto(), Role: roles[column.Role], Header: column.HeaderKey})
		}
		source.Topic = topicOf(source.Name, source.Columns)
		for _, property := range create.With {
			setProperty(source, property.Name.Value, property.Value)
		}
		if create.ReadOnly {
			source.QueryId = "CST_" + source.Name
			catalog.Queries[source.QueryId] = &pb.Query{Plan: plan.PlanSourceTable(source, nil)}
		}
		catalog.Sources[source.Name] = source
	}
	return catalog
}

func topicOf(name string, columns []*pb.Column) *pb.Topic {
	topic := &pb.Topic{Name: name, Partitions: 4, Key: &pb.Serde{Format: pb.Format_FORMAT_JSON}, Value: &pb.Serde{Format: pb.Format_FORMAT_JSON}}
	for _, column := range columns {
		if serde := map[pb.Column_Role]*pb.Serde{pb.Column_ROLE_KEY: topic.Key, pb.Column_ROLE_UNSPECIFIED: topic.Value}[column.Role]; serde != nil {
			serde.Columns = append(serde.Columns, &pb.Field{Name: column.Name, Type: column.Type})
		}
	}
	return topic
}

func setProperty(source *pb.Source, name string, value *syntax.Literal) {
	switch topic := source.Topic; name {
	case "PARTITIONS":
		topic.Partitions = int32(value.Int)
	case "KEY_FORMAT":
		topic.Key.Format = pb.Format(pb.Format_value["FORMAT_"+value.Text])
	case "VALUE_FORMAT":
		topic.Value.Format = pb.Format(pb.Format_value["FORMAT_"+value.Text])
	case "WINDOW_TYPE":
		topic.Window = &pb.Window{Kind: pb.WindowKind(pb.WindowKind_value["WINDOW_KIND_"+value.Text])}
	case "WINDOW_SIZE":
		topic.Window.SizeMs = value.Int
	case "TIMESTAMP":
		source.TimestampColumn = value.Text
	}
}
