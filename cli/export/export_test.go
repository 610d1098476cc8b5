package export_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/cli/export"
	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// The names are in the reverse of the order that the statements need.
const pipeline = `
ALTER SYSTEM 'auto.offset.reset' = 'earliest';
CREATE TYPE place AS STRUCT<"it's" STRING, zip INT>;
CREATE STREAM z (id INT KEY, home place) WITH (KAFKA_TOPIC = 'z', VALUE_FORMAT = 'JSON', PARTITIONS = 2);
CREATE SOURCE TABLE "y-y" (id INT PRIMARY KEY, v INT) WITH (KAFKA_TOPIC = 'z', VALUE_FORMAT = 'JSON');
SET 'cache.max.bytes.buffering' = '0';
CREATE STREAM m AS SELECT * FROM z WHERE id > 0;
UNSET 'cache.max.bytes.buffering';
CREATE TABLE b AS SELECT id, COUNT(*) n FROM m GROUP BY id;
INSERT INTO m SELECT * FROM z WHERE id < 0;
CREATE STREAM l AS SELECT *, 1 AS later FROM z;
ALTER STREAM z ADD COLUMN later STRING;
CREATE FUNCTION least_count() RETURNS BIGINT RETURN 1;
CREATE FUNCTION enough(n BIGINT) RETURNS BOOLEAN RETURN n > least_count();
CREATE FUNCTION zip_of(p place) RETURNS SETOF INT RETURN ARRAY[p->zip];
CREATE VIEW w AS SELECT * FROM b WHERE enough(n);
CREATE VIEW v AS SELECT id, n FROM w;
CREATE TABLE aa AS SELECT * FROM v;
CREATE OR REPLACE VIEW w AS SELECT * FROM b WHERE n > 2;
CREATE OR REPLACE FUNCTION least_count() RETURNS BIGINT RETURN 2;
CREATE VIEW u AS SELECT * FROM CHANGES(aa);
CREATE TABLE c AS SELECT id, COUNT(*) n FROM m WINDOW TUMBLING (SIZE 1 QUARTER, TIME ZONE 'Europe/Oslo') GROUP BY id;
CREATE TABLE a WITH (START_TIMESTAMP = 0, DEAD_LETTER_TOPIC = 'dead') AS SELECT id, COUNT(*) n FROM m WINDOW TUMBLING (SIZE 90 SECONDS) GROUP BY id;`

func catalogOf(t *testing.T, c *client.Client) *pb.Catalog {
	response, err := c.Admin().Backup(t.Context(), &pb.BackupRequest{})
	if err != nil {
		t.Fatal(err)
	}
	backup, err := metastore.ReadBackup(response.GetBackup())
	if err != nil {
		t.Fatal(err)
	}
	return backup.GetCatalog()
}

func TestTheScriptMakesTheSameCatalog(t *testing.T) {
	first := sluicetest.Connect(t, sluicetest.Start(t).Address)
	results := sluicetest.Exec(t, first, pipeline)
	for _, windowed := range results[len(results)-2:] {
		sluicetest.Exec(t, first, "TERMINATE "+windowed.GetQueryId())
	}
	original := catalogOf(t, first)
	script, err := export.Script(original)
	if err != nil {
		t.Fatal(err)
	}

	second := sluicetest.Connect(t, sluicetest.Start(t).Address)
	sluicetest.Exec(t, second, script)
	made := catalogOf(t, second)
	for name, want := range original.GetSources() {
		got := made.GetSources()[name]
		if window := want.GetTopic().GetWindow(); window != nil { // Only a query has a grace period and a retention.
			want.Topic.Window = &pb.Window{Kind: window.GetKind(), SizeMs: window.GetSizeMs(), SizeMonths: window.GetSizeMonths(), TimeZone: window.GetTimeZone()}
		}
		if !proto.Equal(&pb.Source{Columns: got.GetColumns(), Topic: got.GetTopic()}, &pb.Source{Columns: want.GetColumns(), Topic: want.GetTopic()}) {
			t.Errorf("%s is\n%v\nwant\n%v", name, got, want)
		}
	}
	if len(made.GetQueries()) != len(original.GetQueries()) || len(made.GetTypes()) != 1 || made.GetProperties()["auto.offset.reset"] != "earliest" {
		t.Errorf("queries, types or properties differ after\n%s", script)
	}
	viewsOf := func(catalog *pb.Catalog) *pb.Catalog {
		reader := catalog.GetQueries()[catalog.GetSources()["AA"].GetQueryId()]
		return &pb.Catalog{
			Views: catalog.GetViews(), Functions: catalog.GetFunctions(),
			Queries: map[string]*pb.Query{"AA": {Views: reader.GetViews(), Functions: reader.GetFunctions()}},
		}
	}
	if len(made.GetViews()) != 3 || len(made.GetFunctions()) != 3 || !proto.Equal(viewsOf(made), viewsOf(original)) {
		t.Errorf("the views or functions differ after\n%s", script)
	}
	for id, query := range made.GetQueries() {
		if own := len(query.GetProperties()) > 0; own != strings.HasPrefix(id, "CSAS_M") {
			t.Errorf("%s has the properties %v", id, query.GetProperties())
		}
	}
}

func TestAGroupsOffsetsAreInAComment(t *testing.T) {
	scan := &pb.Node{Id: 1, Operator: &pb.Node_Scan{Scan: &pb.Scan{Topic: &pb.Topic{Name: "z"}}}}
	script, err := export.Script(&pb.Catalog{Queries: map[string]*pb.Query{"Q": {
		Statement: "INSERT INTO M WITH (START_GROUP = 'old') SELECT * FROM Z;",
		Plan:      &pb.Plan{Fragments: []*pb.Fragment{{Nodes: []*pb.Node{scan}}}},
		Start:     []*pb.StartPosition{{Node: 1, Offsets: []int64{4, 9}}},
	}}})
	if err != nil || !strings.HasPrefix(script, "-- The group was at START_OFFSETS = 'z:0:4, z:1:9'.\nINSERT") {
		t.Errorf("the script is %q (%v)", script, err)
	}
}

func TestATableThatStartedAtTheEndDoesSoAgain(t *testing.T) {
	const statement = "CREATE TABLE T AS SELECT ID, COUNT(*) AS N FROM S GROUP BY ID;"
	scan := &pb.Node{Operator: &pb.Node_Scan{Scan: &pb.Scan{FromLatest: true}}}
	script, err := export.Script(&pb.Catalog{
		Sources: map[string]*pb.Source{"T": {Name: "T", Table: true, QueryId: "Q", Statement: statement}},
		Queries: map[string]*pb.Query{"Q": {Plan: &pb.Plan{Version: 1, Fragments: []*pb.Fragment{{Nodes: []*pb.Node{scan}}}}}},
	})
	if err != nil || !strings.Contains(script, "'*:latest'") {
		t.Errorf("%v, got:\n%s", err, script)
	}
}
