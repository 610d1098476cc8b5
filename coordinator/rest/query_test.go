package rest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

func TestQueryForms(t *testing.T) {
	a := start(t)
	a.execute(stock + "INSERT INTO deliveries VALUES ('nut', 4);")
	const pull, push = "SELECT * FROM stock WHERE sku = 'nut';", "SELECT * FROM stock EMIT CHANGES LIMIT 3;"
	a.execute("INSERT INTO deliveries VALUES ('bolt', 1); DELETE FROM deliveries WHERE sku = 'bolt';")
	a.await("POST /query", sqlBody(pull), `200 …"nut"…`)
	const (
		pullHeader = `{"header":{"queryId":"query_…","schema":"'SKU' STRING KEY, 'QTY' BIGINT"}}`
		bareHeader = `{"queryId":"…","columnNames":["SKU","QTY"],"columnTypes":["STRING","BIGINT"]}`
		nut        = `{"row":{"columns":["nut",4]}}`
	)
	a.eachVersion(func(a api) {
		for _, c := range [][4]string{
			{"/query", "", pull, "200 [" + pullHeader + ",\n" + nut + "]"},
			{"/query", mediaJSON, "SELECT * FROM stock WHERE sku = 'pin';", "200 [" + pullHeader + "]"},
			{"/query", mediaDelimited, pull, "200 " + pullHeader + "\n" + nut + "\n"},
			{"/query", mediaV1, push, `200 [{"header":{"queryId":"transient_STOCK_…","schema":"'SKU' STRING, 'QTY' BIGINT"}},` + "\n" + nut + ",\n" +
				`{"row":{"columns":["bolt",1]}},` + "\n" + `{"row":{"columns":["bolt",null],"tombstone":true}},` + "\n" + `{"finalMessage":"Limit Reached"}]`},
			{"/query-stream", "", push, "200 " + bareHeader + "\n[\"nut\",4]\n[\"bolt\",1]\n"},
			{"/query-stream", mediaJSON, push, "200 [" + bareHeader + ",\n[\"nut\",4],\n[\"bolt\",1]]"},
			{"/query-stream", mediaV1, pull, "200 [" + pullHeader + ",\n" + nut + "]"},
			{"/query-stream", mediaProtobuf, pull, `200 [{"header":{…"protoSchema":"…string SKU = 1;\n  int64 QTY = 2;\n}\n"}},` + "\n" + `{"row":{"protobufBytes":"CgNudXQQBA=="}}]`},
			{"/query", mediaProtobuf, "SELECT MAP(1 := qty) AS m FROM stock;", `406 …do not fit Protobuf…`},
			{"/query", "", "SELECT * FROM stokc;", `400 {"@type":"statement_error","error_code":40001,…STOCK?","statementText":"SELECT * FROM stokc;","entities":[]}`},
			{"/query", "", "SHOW TABLES;", `400 …`},
			{"/query", "", "PRINT deliveries FROM BEGINNING LIMIT 3;", "200 Key format: …\nValue format: JSON…\nrowtime: 2…/…/… …:…:… Z, key: nut, value: {\"QTY\":4}, partition: 0\n…key: bolt, value: <null>, partition: 0\n"},
			{"/query-stream", mediaJSON, "PRINT deliveries;", `406 …`},
			{"/query-stream", "", `SELECT 1.50 AS a, 1e7 AS b, 0e0 / 0e0 AS c, 'é"
' AS d, TO_BYTES('', 'ascii') AS e, TO_BYTES('hi', 'ascii') AS f, CAST('2031-04-05' AS DATE) AS g, CAST('06:00:00' AS TIME) AS h, CAST('06:07:08' AS TIME) AS i,
				CAST('2031-04-05T06:07:08' AS TIMESTAMP) AS j, ARRAY[TRUE, NULL] AS k, MAP(1 := STRUCT(x := 2)) AS l FROM stock WHERE sku = 'nut';`,
				`200 …"MAP<INTEGER, STRUCT<'X' INTEGER>>"]}` + "\n" + `[1.50,1.0E7,"NaN","é\"\n","","aGk=","2031-04-05","06:00","06:07:08","2031-04-05T06:07:08.000",[true,null],{"1":{"X":2}}]` + "\n"},
		} {
			check(a.t, a.call("POST "+c[0], sqlBody(c[2]), "Accept", c[1]), c[3])
		}
	})
}

func TestPushQueriesAreLive(t *testing.T) {
	a := start(t)
	a.execute("CREATE STREAM pings (n INT) WITH (KAFKA_TOPIC = 'pings', VALUE_FORMAT = 'JSON', PARTITIONS = 1);")
	a.eachVersion(func(a api) {
		const body = `{"ksql": "SELECT * FROM pings EMIT CHANGES;", "sql": "SELECT * FROM pings EMIT CHANGES;"}`
		elements, bare := a.open("POST /query", strings.NewReader(body)), a.open("POST /query-stream", strings.NewReader(body))
		id := elements.expect(`[{"header":{"queryId":"…",…}},`)[0]
		bare.expect(`{"queryId":…`)
		for n := range 2 {
			a.execute(fmt.Sprintf("INSERT INTO pings VALUES (%d);", n))
			elements.expect(fmt.Sprintf(`{"row":{"columns":[%d]}},`, n))
			bare.expect(fmt.Sprintf("[%d]", n))
		}
		check(a.t, a.call("POST /close-query", `{"queryId": "`+id+`"}`), "200 ")
		check(a.t, elements.rest(), `{"finalMessage":"Query Completed"}]`)
		_ = bare.hangUp()
		a.await("POST /ksql", sqlBody("SHOW QUERIES;"), `200 …"queries":[]…`)
	})
}

func TestLateError(t *testing.T) {
	a := start(t)
	a.execute(`CREATE STREAM words (w STRING) WITH (KAFKA_TOPIC = 'words', VALUE_FORMAT = 'KAFKA', PARTITIONS = 1);
		CREATE STREAM numbers (n INT) WITH (KAFKA_TOPIC = 'words', VALUE_FORMAT = 'DELIMITED');
		INSERT INTO words VALUES ('1'); INSERT INTO words VALUES ('two');`)
	const strict = `{"auto.offset.reset": "earliest", "ksql.fail.on.deserialization.error": true}`
	const body = `{"ksql": "SELECT * FROM numbers EMIT CHANGES;", "streamsProperties": ` + strict + `, "sql": "SELECT * FROM numbers EMIT CHANGES;", "properties": ` + strict + `}`
	check(t, a.call("POST /query", body), "200 […{\"row\":{\"columns\":[1]}},\n"+`{"errorMessage":{"@type":"…two…}}]`)
	check(t, a.call("POST /query-stream", body), "200 …\n[1]\n"+`{"@type":"…two…}`+"\n")
	check(t, a.socket(body), `[…] {"row":{"columns":[1]}} {"error":"…two…"} 1011`)
}

// socket returns the frames of /ws/query and the code that it closes with.
func (a api) socket(request string) string {
	a.t.Helper()
	conn, _, err := websocket.Dial(a.t.Context(), "ws://"+a.address+"/ws/query?request="+url.QueryEscape(request), nil) //nolint:bodyclose // The connection owns it.
	if err != nil {
		a.t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	var frames []string
	for {
		_, frame, err := conn.Read(a.t.Context())
		if err != nil {
			return strings.Join(append(frames, fmt.Sprint(int(websocket.CloseStatus(err)))), " ")
		}
		frames = append(frames, string(frame))
	}
}

func TestWebSocket(t *testing.T) {
	a := start(t)
	a.execute(stock + "INSERT INTO deliveries VALUES ('nut', 4);")
	check(t, a.socket(sqlBody("SELECT qty FROM stock EMIT CHANGES LIMIT 1;")),
		`[{"name":"QTY","schema":{"type":"BIGINT","fields":null,"memberSchema":null}}] {"row":{"columns":[4]}} {"error":"done"} 1000`)
	check(t, a.socket(sqlBody("PRINT deliveries FROM BEGINNING LIMIT 1;")), `Key format: …key: nut,… {"error":"done"} 1000`)
	check(t, a.socket(sqlBody("SELECT `"+strings.Repeat("é", 200)+"` FROM stock;")), `{"error":"line 1:8: …"} 1003`)
	check(t, a.socket("{"), `{"error":"…not valid JSON…"} 1003`)

	conn, _, err := websocket.Dial(t.Context(), "ws://"+a.address+"/ws/query?request="+url.QueryEscape(sqlBody("SELECT * FROM stock EMIT CHANGES;")), nil) //nolint:bodyclose // As above.
	if err != nil {
		t.Fatal(err)
	}
	a.await("POST /ksql", sqlBody("SHOW QUERIES;"), `200 …"queryType":"PUSH"…`)
	_ = conn.CloseNow()
	a.await("POST /ksql", sqlBody("SHOW QUERIES;"), `200 …"queryType":"PERSISTENT","state":"RUNNING"}],"warnings":[]}]`)
}

func TestInsertsStream(t *testing.T) {
	start(t).eachVersion(func(a api) {
		a.execute(`DROP STREAM IF EXISTS parts DELETE TOPIC;
			CREATE STREAM parts (id INT KEY, "size" DECIMAL(4, 1), ok BOOLEAN, "AT" DATE, box STRUCT<w DOUBLE, tags MAP<STRING, ARRAY<BYTES>>>)
			WITH (KAFKA_TOPIC = 'parts', VALUE_FORMAT = 'JSON', PARTITIONS = 1);`)
		const target = `{"target": "parts"}` + "\n"
		body, lines := io.Pipe()
		send := func(text string) {
			if _, err := io.WriteString(lines, text); err != nil && !errors.Is(err, io.ErrClosedPipe) {
				a.t.Error(err)
			}
		}
		go send(target)
		acks := a.open("POST /inserts-stream", body)
		send(`{"ID": 1, "size": 2.5, "Ok": true, "at": "2031-04-05", "box": {"w": 3, "TAGS": {"a": ["aGk=", null]}}, "rowtime": 7}` + "\r\n\n")
		acks.expect(`{"status":"ok","seq":0}`)
		send(`{"id": 2, "rowtime": 8}` + "\n" + `{"id": 3, "size": 2.55}` + "\n" + `{"id": 4}` + "\n")
		acks.expect(`{"status":"ok","seq":1}`)
		acks.expect(`{"status":"error","seq":2,"@type":"generic_error","error_code":40000,"message":"column 'size': …"}`)
		_ = lines.Close()
		check(a.t, a.call("POST /query-stream", sqlBody("SELECT ROWTIME, * FROM parts;")),
			"200 {…}\n"+`[7,1,2.5,true,"2031-04-05",{"W":3.0,"TAGS":{"a":["aGk=",null]}}]`+"\n[8,2,null,null,null,null]\n")

		for _, c := range [][2]string{
			{target + `{"id": 5}`, `200 [{"status":"ok","seq":0}]`},
			{target, `200 []`},
			{target + strings.Repeat(`{"id": 6}`+"\n", 30_000), `200 [{"status":"ok","seq":0},` + "\n" + `…{"status":"ok","seq":29999}]`},
			{target + `{"id": 5}` + "\n" + `{"ok": true}`, `200 [{"status":"ok","seq":0},` + "\n" + `{"status":"error","seq":1,…needs its key column ID"}]`},
			{target + `{"id": 5, "colour": 1}`, `200 …no column \"colour\"…`},
			{target + `{"id": 5, "ID": 6}`, `200 …given twice…`},
			{target + `{"id": 5.5}`, `200 …5.5 is not a valid INTEGER…`},
			{target + `{"id": 5000000000}`, `200 …out of range…`},
			{target + `{"id": 5, "ok": "maybe"}`, `200 …not a valid BOOLEAN…`},
			{target + `{"id": 5, "box": [1]}`, `200 …but found a JSON array…`},
			{target + `{"id": 5} {"id": 6}`, `200 …not valid JSON…`},
			{target + `[5]`, `200 …must be a JSON object…`},
			{strings.Repeat(" ", limits.RequestBytes+1), `413 …`},
			{`{"target": "prats"}`, `400 {"@type":"generic_error","error_code":40000,"message":"there is no stream or table named PRATS…`},
			{`{}`, `400 …\"target\"…`},
			{``, `400 …empty…`},
		} {
			check(a.t, a.call("POST /inserts-stream", c[0], "Accept", mediaJSON), c[1])
		}
	})
}

func TestRecordsThatAreLeftOutAreWarnedOf(t *testing.T) {
	a := start(t)
	a.execute(`CREATE STREAM raw (text STRING) WITH (KAFKA_TOPIC='t', FORMAT='KAFKA', PARTITIONS=1);
		CREATE STREAM numbers (n INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');
		INSERT INTO raw VALUES ('{'); INSERT INTO raw VALUES ('{"n": 1}');`)
	const warning = "1 record was left out as undecodable: t partition 0 offset 0: …"
	a.eachVersion(func(a api) {
		check(a.t, a.call("POST /query", sqlBody("SELECT * FROM numbers;")), `200 [{"header":…},`+"\n"+`{"row":{"columns":[1]}},`+"\n"+`{"finalMessage":"Query Completed","warnings":["`+warning+`"]}]`)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+a.address+"/query-stream", strings.NewReader(sqlBody("SELECT * FROM numbers;")))
		require.NoError(a.t, err)
		response, err := a.client.Do(request)
		require.NoError(a.t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(a.t, err)
		check(a.t, string(body), "{…}\n[1]\n")
		check(a.t, response.Trailer.Get("Sluice-Warning"), `"`+warning+`"`)
	})
}
