package node_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

func scrape(t *testing.T, address string) string {
	response, err := http.Get("http://" + address + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestMetricsFollowAQueryAndAreThoseThatTheDashboardAndTheDocsName(t *testing.T) {
	server := sluicetest.Start(t)
	sluicetest.Exec(t, sluicetest.Connect(t, server.Address), `SET 'auto.offset.reset'='earliest';
		CREATE STREAM visits (page STRING KEY, n INT) WITH (kafka_topic='visits', partitions=1, format='json');
		CREATE TABLE counts AS SELECT page, SUM(n / (n - 1)) n FROM visits GROUP BY page;`)
	for _, value := range []string{`{"n":1}`, `{"n":`, `{"n":2}`} {
		kafkatest.Produce(t, []string{server.Kafka}, &kgo.Record{Topic: "visits", Key: []byte(`"home"`), Value: []byte(value)})
	}
	var page string
	sluicetest.Eventually(t, func() error {
		page = scrape(t, server.HTTPAddress)
		for _, want := range []string{
			`task_records_in_total{fragment="\d+",partition="0",query="CTAS_COUNTS_\d+"} 3`, `task_drops_total{.*reason="undecodable"} 1`,
			`task_value_errors_total{.*reason="expression"} 1`,
			`task_lag_records{.*} 0`, `task_state_bytes{.*} [1-9].*`, `commit_seconds_count{outcome="committed"} [1-9].*`,
			`worker_tasks{state="running"} 2`, `query_state{.*state="running"} 1`, `workers{state="live"} 1`, `raft_leader 1`,
		} {
			if !regexp.MustCompile(`(?m)^sluice_` + want + `$`).MatchString(page) {
				return fmt.Errorf("no metric is like %s in\n%s", want, page)
			}
		}
		return nil
	})

	dashboard, err := os.ReadFile("../../docs/grafana.json")
	require.NoError(t, err)
	require.True(t, json.Valid(dashboard))
	docs, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`\b(sluice|process|go)_[a-z_]+`).FindAllString(string(dashboard)+string(docs), -1) {
		require.True(t, regexp.MustCompile(`(?m)^(# TYPE )?`+name+`[ {]`).MatchString(page), "there is no metric %s", name)
	}
	for _, match := range regexp.MustCompile(`# TYPE (sluice_\w+)`).FindAllStringSubmatch(page, -1) {
		require.True(t, strings.Contains(string(docs), "`"+match[1]+"`"), "docs/monitoring.md leaves out %s", match[1])
	}
}
