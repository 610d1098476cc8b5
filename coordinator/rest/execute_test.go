package rest_test

import (
	"context"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/rest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/standalone"
)

func TestEntities(t *testing.T) {
	a := start(t)
	const running = `{"queryString":"…","sinks":["BIG"],"sinkKafkaTopics":["BIG"],"id":"CSAS_BIG_0","statusCount":{"RUNNING":1},"queryType":"PERSISTENT","state":"RUNNING"}`
	for _, step := range [][2]string{
		{"CREATE STREAM sales (id INT KEY, price DECIMAL(5, 2), tags ARRAY<STRUCT<t STRING>>, h BYTES HEADER('h')) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON', PARTITIONS = 2);",
			`200 [{"@type":"currentStatus","statementText":"CREATE STREAM sales…;","commandId":"stream/'SALES'/create","commandStatus":{"status":"SUCCESS","message":"…","queryId":null},"commandSequenceNumber":2,"warnings":[]}]`},
		{"DEFINE name = 'big'; SET 'auto.offset.reset' = 'latest'; CREATE STREAM ${name} AS SELECT id, price FROM sales; INSERT INTO sales (id) VALUES (1);",
			`200 [{"@type":"currentStatus","statementText":"CREATE STREAM ${name} AS SELECT id, price FROM sales;","commandId":"stream/'BIG'/create",…"queryId":"CSAS_BIG_0"},"commandSequenceNumber":3,"warnings":[…]}]`},
		{"CREATE STREAM IF NOT EXISTS big AS SELECT id, price FROM sales;", `200 [{"@type":"warning_entity",…"message":"…already exists…`},
		{"LIST STREAMS;", `200 [{"@type":"streams","statementText":"LIST STREAMS;","streams":[{"type":"STREAM","name":"BIG","topic":"BIG","keyFormat":"KAFKA","valueFormat":"JSON","isWindowed":false},…`},
		{"SHOW TABLES;", `200 [{"@type":"tables","statementText":"SHOW TABLES;","tables":[],"warnings":[]}]`},
		{"SHOW STREAMS EXTENDED;", `200 [{"@type":"source_descriptions",…"sourceDescriptions":[{"name":"BIG",…"extended":true,…`},
		{"DESCRIBE STREAMS;", `200 [{"@type":"source_descriptions",…"extended":false,…`},
		{"DEFINE s = 'sales'; DESCRIBE ${s};", `200 [{"@type":"sourceDescription",…"sourceDescription":{"name":"SALES","windowType":null,"readQueries":[` + running + `],"writeQueries":[],"fields":[` +
			`{"name":"ID","schema":{"type":"INTEGER","fields":null,"memberSchema":null},"type":"KEY"},` +
			`{"name":"PRICE","schema":{"type":"DECIMAL","fields":null,"memberSchema":null,"parameters":{"precision":5,"scale":2}}},` +
			`{"name":"TAGS","schema":{"type":"ARRAY","fields":null,"memberSchema":{"type":"STRUCT","fields":[{"name":"T","schema":{"type":"STRING",…}}],"memberSchema":null}}},` +
			`{"name":"H",…"type":"HEADER","headerKey":"h"}],"type":"STREAM",…"sourceConstraints":["BIG"],…`},
		{"DESCRIBE sales EXTENDED;", `200 …"partitions":2,"replication":1,…"topicSummaries":[{"kafkaTopic":"sales","offsets":[{"partition":0,"logStartOffset":0,"logEndOffset":…`},
		{"SHOW QUERIES;", `200 [{"@type":"queries","statementText":"SHOW QUERIES;","queries":[` + running + `],"warnings":[]}]`},
		{"SHOW QUERIES EXTENDED;", `200 [{"@type":"query_descriptions",…"queryDescriptions":[{"id":"CSAS_BIG_0",…"sources":["SALES"],"sinks":["BIG"],…"ksqlHostQueryStatus":{"127.0.0.1:…":"RUNNING"},…`},
		{"EXPLAIN SELECT id FROM sales EMIT CHANGES;", `200 [{"@type":"queryDescription",…"fields":[{"name":"ID",…"queryType":"PUSH",…"state":null,…`},
		{"SHOW TOPICS;", `200 [{"@type":"kafka_topics",…{"name":"sales","replicaInfo":[1,1]}…`},
		{"SHOW TOPICS EXTENDED;", `200 [{"@type":"kafka_topics_extended",…{"name":"sales","replicaInfo":[1,1],"consumerCount":…`},
		{"SHOW PROPERTIES;", `200 [{"@type":"properties",…{"name":"ksql.service.id","scope":"KSQL","value":"default_","editable":false,"level":"SERVER"}…"overwrittenProperties":["auto.offset.reset","cache.max.bytes.buffering"],…`},
		{"DEFINE a = 'b'; SHOW VARIABLES;", `200 [{"@type":"variables",…"variables":[{"name":"a","value":"b"}],…`},
		{"CREATE TYPE n AS INT; SHOW TYPES;", `200 [{…"commandId":"type/N/create",…{"@type":"type_list",…"types":{"N":{"type":"INTEGER",…`},
		{"SHOW FUNCTIONS;", `200 [{"@type":"function_names",…{"name":"SUM","type":"AGGREGATE","category":…`},
		{"DESCRIBE FUNCTION ucase;", `200 [{"@type":"describe_function",…"name":"UCASE",…"returnType":"STRING",…"argumentTypes":["STRING"]}],"type":"SCALAR",…`},
		{"ASSERT TOPIC sales; ASSERT NOT EXISTS SCHEMA SUBJECT 's';", `200 [{"@type":"assert_topic",…"topicName":"sales","exists":true,…{"@type":"assert_schema",…"subject":"s","id":null,"exists":false,…`},
		{"PAUSE CSAS_BIG_0; TERMINATE CSAS_BIG_0; DROP STREAM big;", `200 [{…"commandId":"pause/CSAS_BIG_0/execute",…"commandId":"terminate/CSAS_BIG_0/execute",…"commandId":"stream/BIG/drop",…`},
		{"DROP STREAM IF EXISTS big;", `200 [{"@type":"currentStatus",…"status":"SUCCESS",…`},

		{"SHOW TABLES; DESCRIBE salse;", `400 {"@type":"statement_error","error_code":40001,"message":"line 1:23: …SALES?","statementText":"DESCRIBE salse","entities":[{"@type":"tables",…}]}`},
		{"SHOW TABELS;", `400 {"@type":"statement_error","error_code":40001,…"entities":[]}`},
		{"SELECT * FROM sales;", `400 {"@type":"statement_error","error_code":40002,…`},
		{"ASSERT TOPIC absent TIMEOUT 1 MILLISECOND;", `417 {"@type":"statement_error","error_code":41700,…`},
	} {
		check(t, a.call("POST /ksql", sqlBody(step[0])), step[1])
	}
	check(t, a.call("GET /status", ""), `200 {"commandStatuses":{"pause/CSAS_BIG_0/execute":"SUCCESS",…"stream/'SALES'/create":"SUCCESS",…}}`)
	check(t, a.call("GET /status/stream/`BIG`/create", ""), `200 {"status":"SUCCESS","message":"…","queryId":"CSAS_BIG_0"}`)
	check(t, a.call("GET /status/stream/OTHER/create", ""), `404 {"@type":"generic_error","error_code":40400,…`)
}

func TestRequests(t *testing.T) {
	start(t).eachVersion(func(a api) {
		a.execute(strings.ReplaceAll(stock, "CREATE TABLE", "CREATE TABLE IF NOT EXISTS"))
		for _, c := range [][3]string{
			{"GET /", "", `200 {"KsqlServerInfo":{"version":"8.0.0","kafkaClusterId":"…","ksqlServiceId":"default_","serverStatus":"RUNNING","sluiceVersion":"…"}}`},
			{"GET /healthcheck", "", `200 {"isHealthy":true,"details":{"metastore":{"isHealthy":true},"kafka":{"isHealthy":true},"commandRunner":{"isHealthy":true}},"serverState":"READY"}`},
			{"GET /v1/metadata", "", `200 {"version":"8.0.0","clusterId":{"scope":{"path":[],"clusters":{"kafka-cluster":"…","ksql-cluster":"default_"}},"id":""}}`},
			{"GET /v1/metadata/id", "", `200 {"scope":…`},
			{"GET /is_valid_property/ksql.streams.auto.offset.reset", "", `200 true`},
			{"GET /is_valid_property/a';%20DROP%20TABLE%20stock;--", "", `400 {"@type":"generic_error","error_code":40000,"message":"unknown property…`},
			{"GET /nothing", "", `404 {"@type":"generic_error","error_code":40400,…`},
			{"GET /ksql", "", `405 {"@type":"generic_error","error_code":40500,…`},
			{"GET /ws/query", "", `400 …is a WebSocket…`},
			{"POST /ksql", "", `400 …not valid JSON…`},
			{"POST /ksql", `[]`, `400 …must be a JSON object…`},
			{"POST /ksql", `{"ksql": 1}`, `400 …the field \"ksql\" cannot be a JSON number…`},
			{"POST /query-stream", `{"ksql": "SELECT 1;"}`, `400 …the field \"sql\"…`},
			{"POST /ksql", `{"ksql": "SHOW TYPES;", "streamsProperties": {"auto.offset.rest": "x"}}`, `400 {"@type":"generic_error","error_code":40000,…auto.offset.reset…`},
			{"POST /ksql", "\uFEFF" + `{"ksql": "SHOW VARIABLES", "sessionVariables": {"n": 1.50, "z": null}, "streamsProperties": null, "commandSequenceNumber": 1, "other": 1}`, `200 …[{"name":"n","value":"1.50"}]…`},
			{"POST /ksql", strings.Repeat("[", 100_000), `400 …`},
			{"POST /ksql", strings.Repeat(" ", limits.RequestBytes+1), `413 …larger than the limit…`},
			{"POST /close-query", `{"queryId": "CTAS_STOCK_0"}`, `400 {"@type":"generic_error","error_code":40000,…no push query…`},
		} {
			check(a.t, a.call(c[0], c[1]), c[2])
		}
		a.await("GET /clusterStatus", "", `200 {"clusterStatus":{"127.0.0.1:…":{"hostAlive":true,…"CTAS_STOCK_0":{"activeStores":["fragment-0","fragment-1"],"activePartitions":[{"topic":"deliveries","partition":0},…"offsetLag":0}},"size":1}}…`)
		check(a.t, a.call("GET /info", "", "Accept", "text/csv"), `406 …`)
		for accept, want := range map[string]string{"*/*": mediaJSON, mediaV1: mediaV1, mediaJSON + ";q=0.5, " + mediaV1 + "; charset=utf-8": mediaV1} {
			check(a.t, a.open("GET /info", nil, "Accept", accept).header.Get("Content-Type"), want)
		}
	})
}

func TestCommandSequenceNumber(t *testing.T) {
	a := start(t)
	check(t, a.call("POST /ksql", `{"ksql": "SHOW TYPES;", "commandSequenceNumber": 2}`), `503 {"@type":"generic_error","error_code":50301,…`)
	a.execute("CREATE TYPE n AS INT;")
	check(t, a.call("POST /ksql", `{"ksql": "SHOW TYPES;", "commandSequenceNumber": 2}`), `200 …"N":…`)
}

func TestOtherSitesAreRefused(t *testing.T) {
	a := start(t, func(config *standalone.Config) { config.HTTPHosts = []string{"proxy.example"} })
	_, port, _ := net.SplitHostPort(a.address)
	a.eachVersion(func(a api) {
		for _, c := range []struct{ host, origin, want string }{
			{a.address, "", "200"},
			{a.address, "http://" + a.address, "200"},
			{"LocalHost:" + port, "http://localhost:" + port, "200"},
			{"[::1]:" + port, "", "200"},
			{"proxy.example", "https://proxy.example", "200"},
			{a.address, "http://site.example", "403"},
			{a.address, "http://127.0.0.1:1", "403"},
			{a.address, "null", "403"},
			{"site.example:" + port, "http://site.example:" + port, "421"},
			{"localhost.site.example", "", "421"},
		} {
			for _, route := range []string{"POST /ksql", "GET /info", "GET /schema-registry/subjects"} {
				check(a.t, a.call(route, sqlBody("SHOW TYPES;"), "Host", c.host, "Origin", c.origin, "Content-Type", "text/plain"), c.want+" …")
			}
		}
	})
}

// Whatever guards the gRPC services guards every route.
func TestAuthorizationIsPassedOn(t *testing.T) {
	guard := func(ctx context.Context) error {
		if slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{"Bearer weak"}) {
			return status.Error(codes.PermissionDenied, "too weak")
		}
		return status.Error(codes.Unauthenticated, "who is it?")
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return guard(stream.Context()) }))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	web := httptest.NewServer(rest.New(conn))
	defer web.Close()
	a := connect(t, web.Listener.Addr().String(), 1)
	for _, route := range []string{
		"POST /ksql", "POST /query", "POST /query-stream", "POST /close-query", "POST /inserts-stream", `GET /ws/query?request={"ksql":"x"}`, "GET /info",
		"GET /healthcheck", "GET /status", "GET /status/a/b/c", "GET /clusterStatus", "GET /is_valid_property/a", "GET /v1/metadata", "GET /v1/metadata/id",
	} {
		const body = `{"ksql": "x", "sql": "x", "target": "x"}`
		check(t, a.call(route, body, "Upgrade", "websocket"), `401 {"@type":"generic_error","error_code":40100,…`)
		check(t, a.call(route, body, "Upgrade", "websocket", "Authorization", "Bearer weak"), `403 {"@type":"generic_error","error_code":40300,…`)
	}
}
