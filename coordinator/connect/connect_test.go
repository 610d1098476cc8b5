package connect_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-sql/sluice/coordinator/connect"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const secret = "tr0ub4dor"

// fake is a Connect cluster with two classes. Like a careless connector, it quotes settings in its errors.
type fake struct {
	mu       sync.Mutex
	settings map[string]map[string]string
}

func (f *fake) info(name string) map[string]any {
	kind := strings.ToLower(strings.TrimPrefix(f.settings[name]["connector.class"], "org.example.Mail"))
	return map[string]any{"name": name, "config": f.settings[name], "type": kind, "tasks": []any{map[string]any{"connector": name, "task": 0}}}
}

func (f *fake) status(name string) map[string]any {
	task := map[string]any{"id": 0, "state": "RUNNING", "worker_id": "w:1"}
	if login, err := url.Parse(f.settings[name]["mail.url"]); err == nil && login.User != nil {
		password, _ := login.User.Password()
		task["state"], task["trace"] = "FAILED", "the password "+password+" is wrong"
	}
	return map[string]any{"connector": map[string]any{"state": "RUNNING", "worker_id": "w:1"}, "tasks": []any{task}}
}

func (f *fake) answer(r *http.Request) (int, any) {
	refusal := func(format string, args ...any) any { return map[string]any{"message": fmt.Sprintf(format, args...)} }
	name := r.PathValue("name")
	switch user, password, _ := r.BasicAuth(); {
	case user != "sluice" || password != secret:
		return http.StatusUnauthorized, nil
	case name != "" && f.settings[name] == nil:
		return http.StatusNotFound, refusal("Connector %s not found", name)
	}
	switch r.Pattern {
	case "GET /connector-plugins":
		return http.StatusOK, []map[string]string{{"class": "org.example.MailSource", "type": "source", "version": "2"}, {"class": "org.example.MailSink", "type": "sink", "version": "3"}}
	case "POST /connectors":
		var body struct {
			Name   string
			Config map[string]string
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Config["mail.port"] != "" {
			return http.StatusBadRequest, refusal("Invalid value %s for mail.port", body.Config["mail.port"])
		} else if f.settings[body.Name] != nil {
			return http.StatusConflict, refusal("Connector %s already exists", body.Name)
		}
		f.settings[body.Name] = body.Config
		return http.StatusCreated, f.info(body.Name)
	case "GET /connectors":
		all := map[string]any{}
		for name := range f.settings {
			all[name] = map[string]any{"info": f.info(name), "status": f.status(name)}
		}
		return http.StatusOK, all
	case "GET /connectors/{name}":
		return http.StatusOK, f.info(name)
	case "GET /connectors/{name}/status":
		return http.StatusOK, f.status(name)
	case "GET /connectors/{name}/topics":
		return http.StatusOK, map[string]any{name: map[string]any{"topics": []string{"mail"}}}
	default:
		delete(f.settings, name)
		return http.StatusNoContent, nil
	}
}

func startFake(t *testing.T) (*fake, *httptest.Server) {
	f, mux := &fake{settings: map[string]map[string]string{}}, http.NewServeMux()
	for _, pattern := range []string{
		"GET /connector-plugins", "POST /connectors", "GET /connectors", "GET /connectors/{name}",
		"GET /connectors/{name}/status", "GET /connectors/{name}/topics", "DELETE /connectors/{name}",
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			status, reply := f.answer(r)
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return f, server
}

func withConnect(t *testing.T, address string) func(*standalone.Config) {
	client, err := connect.New(address)
	if err != nil {
		t.Fatal(err)
	}
	return func(config *standalone.Config) { config.Coordinator.Connect = client }
}

// post returns the reply of /ksql.
func post(t *testing.T, server *standalone.Server, sql string) string {
	t.Helper()
	body, _ := json.Marshal(map[string]string{"ksql": sql})
	response, err := http.Post("http://"+server.HTTPAddress+"/ksql", "application/json", strings.NewReader(string(body)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(reply)
}

func TestStatements(t *testing.T) {
	t.Parallel()
	f, cluster := startFake(t)
	server := sluicetest.Start(t, withConnect(t, strings.Replace(cluster.URL, "://", "://sluice:"+secret+"@", 1)))
	const source, sink = `'connector.class' = 'org.example.MailSource'`, `'connector.class' = 'org.example.MailSink'`
	run := func(sql, want string) {
		t.Helper()
		if got := post(t, server, sql); !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%s\nwant %s, and no secret\ngot  %s", sql, want, got)
		}
	}
	for _, step := range [][2]string{
		{"SHOW CONNECTORS;", `"connectors":[]`},
		{"SHOW CONNECTOR PLUGINS;", `"connectorsPlugins":[{"className":"org.example.MailSource","type":"source","version":"2"},`},
		{"CREATE STREAM mail (text STRING) WITH (KAFKA_TOPIC = 'mail', VALUE_FORMAT = 'KAFKA', PARTITIONS = 1);", "SUCCESS"},
		{"CREATE SOURCE CONNECTOR inbox WITH (" + source + ", 'mail.url' = 'imap://me:" + secret + "@mail', 'tasks.max' = 1);",
			`"info":{"name":"INBOX","config":{"connector.class":"org.example.MailSource","mail.url":"[hidden]","tasks.max":"1"},"tasks":[{"connector":"INBOX","task":0}],"type":"source"}`},
		{"DEFINE pw = '" + secret + "'; CREATE SINK CONNECTOR `out/box?` WITH (" + sink + ", \"pass\" = '${pw}');", `"@type":"connector_info"`},
		{"CREATE SOURCE CONNECTOR inbox WITH (" + source + ", 'pass' = '" + secret + "');", "connector INBOX already exists"},
		{"CREATE SOURCE CONNECTOR IF NOT EXISTS inbox WITH (" + source + ", 'pass' = '" + secret + "');", `"@type":"warning_entity"`},
		{"SHOW SINK CONNECTORS;", `"connectors":[{"name":"out/box?","type":"sink","className":"org.example.MailSink","state":"RUNNING (1/1 tasks RUNNING)"}]`},
		{"SHOW SOURCE CONNECTORS;", `"state":"WARNING (0/1 tasks RUNNING)"}]`},
		{"DESCRIBE CONNECTOR inbox;", `"tasks":[{"id":0,"state":"FAILED","worker_id":"w:1","trace":"the password [hidden] is wrong"}],"type":"source"},"sources":[{"name":"MAIL",`},
		{"DESCRIBE CONNECTOR `out/box?`;", `"topics":["mail"]`},
		{"DESCRIBE CONNECTOR other;", "there is no connector named OTHER"},
		{"DROP CONNECTOR `..`;", "cannot name a connector"},
		{"CREATE SINK CONNECTOR x WITH (" + source + ");", "write CREATE SOURCE CONNECTOR"},
		{"CREATE SINK CONNECTOR x WITH ('pass' = '" + secret + "');", "needs the setting 'connector.class'"},
		{"CREATE SINK CONNECTOR x WITH (" + sink + ", 'a' = '" + secret + "', 'a' = 'b');", "given twice"},
		{"CREATE SINK CONNECTOR x WITH (" + sink + ", 'mail.port' = '" + secret + "');", "Invalid value [hidden] for mail.port"},
		{"CREATE SINK CONNECTOR x WITH (" + sink + ", 'mail.port' = 'a');", "Invalid value [hidden] for mail.port"},
		{"CREATE SINK CONNECTOR x WITH ('pass' = " + secret + ");", "line 1:40: the connector's settings are malformed"},
		{"CREATE SINK CONNECTOR x WITH ('pass' '" + secret + "');", "malformed"},
		{"CREATE SINK CONNECTOR x WITH ('pass' = '" + secret + ");", "malformed"},
		{"CREATE CONNECTOR x WITH ('pass' = '" + secret + "');", "statement_error"},
		{"SHOW STREAMS CREATE SINK CONNECTOR x WITH ('pass' = '" + secret + "');", "statement_error"},
		{"EXPLAIN CREATE SINK CONNECTOR x WITH ('pass' = '" + secret + "');", "statement_error"},
		{"DROP CONNECTOR inbox;", `"connectorName":"INBOX"`},
		{"DROP CONNECTOR inbox;", "there is no connector named INBOX"},
		{"DROP CONNECTOR IF EXISTS inbox;", `"@type":"warning_entity"`},
	} {
		run(step[0], step[1])
	}
	f.mu.Lock()
	if got := f.settings["out/box?"]["pass"]; got != secret {
		t.Errorf("Connect got the password %q", got)
	}
	f.mu.Unlock()
	changes, err := server.Coordinator.AdminService().ListChanges(t.Context(), &pb.ListChangesRequest{})
	if err != nil || len(changes.Changes) != 1 {
		t.Errorf("only the stream should have entered the metastore: %v, %v", changes, err)
	}
	cluster.Close()
	run("SHOW CONNECTORS;", "cannot reach Kafka Connect at "+cluster.URL)
}

func TestWithoutConnect(t *testing.T) {
	t.Parallel()
	if got := post(t, sluicetest.Start(t), "SHOW CONNECTORS;"); !strings.Contains(got, "--connect") {
		t.Errorf("the error should name the flag: %s", got)
	}
	for _, address := range []string{"", "localhost:8083", "ftp://localhost", "http://me:" + secret + "@local host"} {
		if _, err := connect.New(address); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("New(%q) gave %v", address, err)
		}
	}
}
