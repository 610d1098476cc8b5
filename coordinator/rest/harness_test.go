package rest_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

const (
	mediaJSON      = "application/json"
	mediaV1        = "application/vnd.ksql.v1+json"
	mediaDelimited = "application/vnd.ksqlapi.delimited.v1"
	mediaProtobuf  = "application/vnd.ksql.v1+protobuf"
)

// api is a client of one server, in one version of HTTP.
type api struct {
	t       *testing.T
	address string
	client  *http.Client
}

func start(t *testing.T, adjust ...func(*standalone.Config)) api {
	t.Parallel()
	return connect(t, sluicetest.Start(t, adjust...).HTTPAddress, 1)
}

func connect(t *testing.T, address string, version int) api {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetHTTP1(version == 1)
	transport.Protocols.SetUnencryptedHTTP2(version == 2)
	t.Cleanup(transport.CloseIdleConnections)
	return api{t, address, &http.Client{Transport: transport}}
}

func (a api) eachVersion(test func(api)) {
	for _, version := range []int{1, 2} {
		a.t.Run(fmt.Sprint("HTTP", version), func(t *testing.T) { test(connect(t, a.address, version)) })
	}
}

// stream is a reply that is read as it comes.
type stream struct {
	t      *testing.T
	status int
	header http.Header
	lines  *bufio.Reader
	hangUp func() error
}

// open sends a request such as "GET /info". Headers are pairs of a name and a value.
func (a api) open(route string, body io.Reader, headers ...string) stream {
	a.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(a.t.Context(), method, "http://"+a.address+path, body)
	if err != nil {
		a.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := a.client.Do(request)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { _ = response.Body.Close() })
	return stream{a.t, response.StatusCode, response.Header, bufio.NewReader(response.Body), response.Body.Close}
}

// call returns the status and the body, with a space between them.
func (a api) call(route, body string, headers ...string) string {
	a.t.Helper()
	s := a.open(route, strings.NewReader(body), headers...)
	return fmt.Sprint(s.status, " ", s.rest())
}

func (s stream) rest() string {
	s.t.Helper()
	text, err := io.ReadAll(s.lines)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(text)
}

// expect reads one line, and returns what the pattern's gaps stand for.
func (s stream) expect(pattern string) []string {
	s.t.Helper()
	line, _ := s.lines.ReadString('\n')
	return check(s.t, line, pattern+"\n")
}

// match compares text with a pattern in which … stands for anything, and ' for a backquote.
func match(text, pattern string) ([]string, error) {
	expression := strings.NewReplacer("…", "(.*?)", "'", "[`']").Replace(regexp.QuoteMeta(pattern))
	if gaps := regexp.MustCompile("(?s)^" + expression + "$").FindStringSubmatch(text); gaps != nil {
		return gaps[1:], nil
	}
	return nil, fmt.Errorf("\nwant %s\ngot  %.2000s", pattern, text)
}

func check(t *testing.T, text, pattern string) []string {
	t.Helper()
	gaps, err := match(text, pattern)
	if err != nil {
		t.Error(err)
		return make([]string, strings.Count(pattern, "…"))
	}
	return gaps
}

// sqlBody suits /ksql, /query and /query-stream alike.
func sqlBody(sql string) string {
	earliest := map[string]string{"auto.offset.reset": "earliest", "cache.max.bytes.buffering": "0"}
	body, _ := json.Marshal(map[string]any{"ksql": sql, "sql": sql, "streamsProperties": earliest, "properties": earliest})
	return string(body)
}

func (a api) execute(sql string) {
	a.t.Helper()
	if got := a.call("POST /ksql", sqlBody(sql)); !strings.HasPrefix(got, "200 ") {
		a.t.Fatal(got)
	}
}

// await repeats a call until its reply matches.
func (a api) await(route, body, pattern string) {
	a.t.Helper()
	sluicetest.Eventually(a.t, func() error {
		_, err := match(a.call(route, body), pattern)
		return err
	})
}

const stock = `
	CREATE TABLE deliveries (sku STRING PRIMARY KEY, qty BIGINT) WITH (KAFKA_TOPIC = 'deliveries', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
	CREATE TABLE stock AS SELECT * FROM deliveries;`
