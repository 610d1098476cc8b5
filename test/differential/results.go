package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/client"
)

// nullKey is the only reason for which a query may leave a record out.
const nullKey = "null_key"

func (q *query) topicColumns() []column {
	if q.table || q.untimed {
		return q.columns()
	}
	return append(q.columns(), timeColumn)
}

// check compares a query's topic and its pull queries with the reference's rows.
func (r *round) check(ctx context.Context, p *pipeline, q *query, records []*kgo.Record) {
	var reported string
	compare := func(what string, columns []column, want, got []row, err error) {
		if err != nil {
			p.fail("%s: %v", what, err)
		} else if text := difference(columns, want, got); text != "" {
			if text == reported {
				p.fail("%s has the same", what)
				return
			}
			reported = text
			p.fail("%s has %s", what, text)
		}
	}
	want := r.expected[q.from]
	got, err := q.decode(records)
	compare("the topic "+q.from, q.topicColumns(), want, got, err)

	scan := fmt.Sprintf("SELECT %s FROM %s", names(q.columns()), q.from)
	got, err = r.pull(ctx, scan, q.columns())
	compare(scan, q.columns(), want, got, err)

	if q.table && slices.Equal(typesOf(q.keys), takes(integer)) {
		keys := []int{0, 1, 2, 3, 5, 8}
		lookup := scan + " WHERE K0 IN (" + join(keys, ", ", strconv.Itoa) + ")"
		got, err = r.pull(ctx, lookup, q.columns())
		compare(lookup, q.columns(), filter(want, func(r row) bool {
			return slices.ContainsFunc(keys, func(key int) bool { return strconv.Itoa(key) == canonical(integer, r["K0"]) })
		}), got, err)
	}
}

func (r *round) checkPull(ctx context.Context, p *pipeline, q *query) {
	if got, err := r.pull(ctx, q.sql, q.columns(), q.parameters...); err != nil {
		p.fail("the pull query: %v", err)
	} else if text := difference(q.columns(), r.expected[q.from], got); text != "" {
		p.fail("the pull query has %s", text)
	}
}

func (r *round) pull(ctx context.Context, sql string, columns []column, parameters ...any) (rows []row, err error) {
	result, err := r.cluster.SQL.Query(ctx, sql+";", parameters...)
	if err != nil {
		return nil, err
	}
	for values, err := range result.All() {
		if err != nil {
			return nil, err
		}
		named := row{}
		for i, value := range values.Values() {
			named[columns[i].name] = value
		}
		rows = append(rows, named)
	}
	return rows, nil
}

// decode gives a stream's events, or the rows that are left of a table once each partition has been compacted.
func (q *query) decode(records []*kgo.Record) (rows []row, err error) {
	if q.table && !q.final {
		last := map[string]*kgo.Record{}
		for _, r := range records {
			last[fmt.Sprintf("%d %s", r.Partition, r.Key)] = r
		}
		records = filter(slices.Collect(maps.Values(last)), func(r *kgo.Record) bool { return r.Value != nil })
	}
	for _, r := range records {
		decoded := row{timeColumn.name: r.Timestamp.UnixMilli()}
		var key any
		switch keyBytes := r.Key[:max(len(r.Key)-q.windows.keyBytes(), 0)]; {
		case len(keyBytes) == 0 || len(q.keys) == 0:
		case keyBytes[0] != '{':
			err = decodeJSON(keyBytes, &key)
			decoded[q.keys[0].name] = key
		default:
			err = decodeJSON(keyBytes, &decoded)
		}
		if err = cmp.Or(err, decodeJSON(r.Value, &decoded)); err != nil {
			return nil, fmt.Errorf("the record with the key %q and the value %q: %w", r.Key, r.Value, err)
		}
		rows = append(rows, decoded)
	}
	return rows, nil
}

// readTopics returns the committed records that the topics have now.
func (r *round) readTopics(ctx context.Context, topics []string) (map[string][]*kgo.Record, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	ends, err := r.admin.ListEndOffsets(ctx, topics...)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := 0
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread++
		}
	})
	// A partition ends with the marker of a transaction.
	consumer, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.Broker.Direct), kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	records := map[string][]*kgo.Record{}
	for unread > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("reading the sinks: %w", err)
		}
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records[record.Topic] = append(records[record.Topic], record)
			}
			if record.Offset+1 == ends[record.Topic][record.Partition].Offset {
				unread--
			}
		}
	}
	return records, nil
}

// checkErrors allows no error and no dead letter, but for a NULL key where one is needed.
func (r *round) checkErrors(ctx context.Context) error {
	status, err := r.cluster.Status()
	if err != nil {
		return err
	}
	sinks := map[string]string{}
	for _, described := range status.Queries {
		sinks[described.Id] = described.Sink
		for reason, count := range described.Drops {
			r.checkReason(described.Sink, reason, fmt.Sprintf("counts %d errors", count))
		}
	}
	type letters struct {
		QueryID, Reason, Message string
		N                        int
	}
	const sql = "SELECT query_id, reason, MIN(message) AS message, COUNT(*) AS n FROM sluice_dead_letters GROUP BY query_id, reason;"
	for group, err := range client.Select[letters](ctx, r.cluster.SQL, sql) {
		if err != nil {
			return fmt.Errorf("reading the dead letters: %w", err)
		}
		r.checkReason(sinks[group.QueryID], group.Reason, fmt.Sprintf("has %d dead letters, such as %q,", group.N, group.Message))
	}
	return nil
}

func (r *round) checkReason(sink, reason, finding string) {
	for _, p := range r.pipelines {
		for _, q := range p.queries {
			if q.from == sink && (reason != nullKey || !q.needsKeys) {
				p.fail("%s %s with the reason %s", sink, finding, reason)
			}
		}
	}
}
