package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// removeBefore does to a partition what retention would.
func (p *placing) removeBefore(topic string, partition int32, offset int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset(p.prefix+topic, partition, offset, -1)
	removed, err := kafkatest.Admin(p.t, p.Brokers).DeleteRecords(p.t.Context(), offsets)
	must(p.t, err)
	must(p.t, removed.Error())
}

func (p *placing) recreate(topic string, partitions int32) {
	admin := kafkatest.Admin(p.t, p.Brokers)
	_, err := admin.DeleteTopic(p.t.Context(), p.prefix+topic)
	must(p.t, err)
	sluicetest.Eventually(p.t, func() error {
		_, err := admin.CreateTopic(p.t.Context(), partitions, -1, nil, p.prefix+topic)
		return err
	})
	p.connect()
}

// skipLostInput waits for a query's error, runs the statement that it names, and waits until EXPLAIN lists so many gaps in all.
// It returns the reply.
func (p *placing) skipLostInput(query string, gaps int) string {
	p.t.Helper()
	statement := "RESUME " + query + " SKIP LOST INPUT"
	describe := func() *pb.QueryDescription {
		return sluicetest.Exec(p.t, p.Client, "EXPLAIN "+query)[0].GetQueries().Queries[0]
	}
	sluicetest.Eventually(p.t, func() error {
		if failures := describe().Errors; !strings.Contains(strings.Join(failures, " "), "write "+statement) {
			return fmt.Errorf("the errors of %s are %q", query, failures)
		}
		return nil
	})
	reply := sluicetest.Exec(p.t, p.Client, statement)[0]
	sluicetest.Eventually(p.t, func() error {
		if described := describe(); len(described.Errors) > 0 || len(described.LostInput) != gaps {
			return fmt.Errorf("%s has the errors %q, and has lost %v", query, described.Errors, described.LostInput)
		}
		return nil
	})
	return strings.ReplaceAll(strings.Join(reply.Warnings, "\n"), p.prefix, "")
}

// requireReported checks a reply, unless it says that the tasks were too slow for it.
func requireReported(t *testing.T, want, reply string) {
	t.Helper()
	if !strings.Contains(reply, "are running yet") {
		require.Equal(t, want, reply)
	}
}

func TestAQueryGoesOnPastWhatRetentionRemoved(t *testing.T) {
	p := newPlacing(t)
	const totals = "CREATE OR REPLACE TABLE totals WITH (KAFKA_TOPIC='#totals') AS SELECT k, SUM(v) n FROM sales %s GROUP BY k"
	p.exec(`CREATE STREAM sales (k STRING KEY, v INT) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON', PARTITIONS=2);` + fmt.Sprintf(totals, ""))
	sell := func(partition int, amounts ...int) {
		for _, amount := range amounts {
			p.put("sales", partition, 0, `"a"`, fmt.Sprintf(`{"v": %d}`, amount))
		}
	}
	sell(0, 60)
	sell(1, 40)
	p.holds("SELECT n FROM totals", []string{"100"})
	requireReported(t, "Query CTAS_TOTALS_0 had lost no input, so nothing was skipped.",
		strings.Join(sluicetest.Exec(t, p.Client, "RESUME ALL SKIP LOST INPUT")[0].Warnings, "\n"))
	lose := func(before int64, amounts ...int) {
		p.exec("PAUSE ALL")
		p.shows("SHOW QUERIES;", "PAUSED")
		sell(0, amounts...)
		sell(1, 10)
		p.removeBefore("sales", 0, before)
		p.removeBefore("sales", 1, 1) // It has read that one.
		p.exec("RESUME ALL")
	}
	lose(3, 1000, 1000, 2)
	requireReported(t, "Query CTAS_TOTALS_0 has lost, in topic sales partition 0, offsets 1 to 2, at most 2 records.", p.skipLostInput("CTAS_TOTALS_0", 1))
	p.holds("SELECT n FROM totals", []string{"112"})

	// The statement does not cover a later loss, and neither a replacement nor a failover repeats or forgets the first.
	p.exec(fmt.Sprintf(totals, "WHERE v > 0"))
	p.Workers[0].Kill()
	lose(5, 1000, 3)
	requireReported(t, "Query CTAS_TOTALS_0 has lost, in topic sales partition 0, offset 4, at most 1 record.", p.skipLostInput("CTAS_TOTALS_0", 2))
	p.holds("SELECT n FROM totals", []string{"125"})
	p.shows("DESCRIBE totals EXTENDED;", `(?s)sales,0,"offsets 1 to 2, at most 2 records".*sales,0,"offset 4, at most 1 record"`)
}

func TestAQueryGoesOnInARecreatedTopic(t *testing.T) {
	p := newPlacing(t)
	const windows = `CREATE OR REPLACE TABLE windows WITH (KAFKA_TOPIC='#windows') AS
		SELECT k, COUNT(*) n FROM sales WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) %s GROUP BY k`
	p.exec(`CREATE STREAM sales (k STRING KEY, v INT) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON', PARTITIONS=3);
		CREATE TABLE last_sales (k STRING PRIMARY KEY, v INT) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON');
		CREATE TABLE latest WITH (KAFKA_TOPIC='#latest') AS SELECT * FROM last_sales;
		CREATE STREAM copy WITH (KAFKA_TOPIC='#copy') AS SELECT * FROM sales;` + fmt.Sprintf(windows, "") + "; PAUSE ALL")
	// Each record has a window of its own, so one that is overtaken is late.
	sold := 0
	sell := func(key string, partitions, each int) {
		for i := range partitions * each {
			sold++
			p.put("sales", i%partitions, openingTime+int64(sold)*time.Minute.Milliseconds(), key, fmt.Sprintf(`{"v": %d}`, sold))
		}
	}
	check := func(latest ...string) {
		p.holds("SELECT SUM(n) FROM windows", []string{fmt.Sprint(sold)})
		p.holds("SELECT COUNT(*), COUNT_DISTINCT(v) FROM copy", []string{row(sold, sold)})
		p.holds("SELECT v FROM latest", latest)
	}
	p.shows("SHOW QUERIES;", "(?s)PAUSED.*PAUSED.*PAUSED")
	sell(`"a"`, 3, 20)
	p.exec("RESUME ALL")
	check("60")

	p.recreate("sales", 2)
	sell(`"b"`, 2, 10)
	reply := p.skipLostInput("CTAS_LATEST_0", 3)
	const lost = "Query CTAS_LATEST_0 has lost, in topic sales partition %d, any records from offset 20 on, when the topic was deleted."
	requireReported(t, fmt.Sprintf(lost+"\n"+lost+"\n"+lost, 0, 1, 2), reply)
	p.skipLostInput("CSAS_COPY_1", 3)
	p.skipLostInput("CTAS_WINDOWS_2", 3)
	check("60", "80")

	p.exec(fmt.Sprintf(windows, "WHERE v > 0"))
	p.Workers[0].Kill()
	p.recreate("sales", 4)
	sell(`"a"`, 4, 5)
	p.skipLostInput("CTAS_LATEST_0", 5)
	p.skipLostInput("CSAS_COPY_1", 5)
	p.skipLostInput("CTAS_WINDOWS_2", 5)
	check("80", "100")
}

func TestAQueryGoesOnPastTheLostOutputOfAnother(t *testing.T) {
	p := newPlacing(t)
	p.exec(`CREATE STREAM sales (k STRING KEY, v INT) WITH (KAFKA_TOPIC='#sales', FORMAT='JSON', PARTITIONS=2);
		CREATE STREAM copy WITH (KAFKA_TOPIC='#copy', PARTITIONS=1) AS SELECT * FROM sales;
		CREATE TABLE totals WITH (KAFKA_TOPIC='#totals') AS
			SELECT k, SUM(v) n FROM copy WINDOW TUMBLING (SIZE 1 DAY) GROUP BY k;
		INSERT INTO sales (ROWTIME, k, v) VALUES (1, 'a', 100)`)
	p.holds("SELECT n FROM totals", []string{"100"})
	p.exec("PAUSE CTAS_TOTALS_1")
	p.shows("SHOW QUERIES;", "PAUSED")
	p.exec("INSERT INTO sales (ROWTIME, k, v) VALUES (2, 'a', 1000)")
	p.holds("SELECT v FROM copy", []string{"100", "1000"})
	p.removeBefore("copy", 0, -1)
	p.exec("RESUME CTAS_TOTALS_1; INSERT INTO sales (ROWTIME, k, v) VALUES (3, 'a', 2)")
	p.skipLostInput("CTAS_TOTALS_1", 1)
	p.holds("SELECT n FROM totals", []string{"102"})

	p.recreate("copy", 1)
	p.exec("INSERT INTO sales (ROWTIME, k, v) VALUES (4, 'a', 10)")
	p.skipLostInput("CTAS_TOTALS_1", 2)
	p.holds("SELECT n FROM totals", []string{"112"})
}
