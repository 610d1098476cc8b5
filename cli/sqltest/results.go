package sqltest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// compareResults checks that two runs of a plan left the same final result in its sink.
func (e *engine) compareResults(ctx context.Context, p *pb.Plan, want, got []delivery) error {
	for node := range plannode.All(p) {
		sink := node.GetSink().GetTopic()
		if sink == nil {
			continue
		}
		table := isTable(p, node.Inputs[0])
		results := [2][]record.Record{finalResult(want, sink.Name, table), finalResult(got, sink.Name, table)}
		if slices.EqualFunc(results[0], results[1], func(a, b record.Record) bool { return compareRecords(a, b) == 0 }) {
			continue
		}
		// Other bytes may hold the same values, such as a sum of doubles that was added up in another order.
		var decoded [2][]testcase.Record
		for run, result := range results {
			for _, r := range result {
				row, err := testcase.DecodeRecord(ctx, e.registry, sink, r, testcase.Record{})
				if err != nil {
					return fmt.Errorf("topic %s cannot be read back: %w", sink.Name, err)
				}
				decoded[run] = append(decoded[run], row)
			}
		}
		if err := (testcase.Matcher{AnyOrder: true}).Diff(sink, decoded[0], decoded[1]); err != nil {
			return fmt.Errorf("the final result differs: %w", err)
		}
	}
	return nil
}

// finalResult sorts a stream's rows, or a table's last row for each key that is not deleted.
func finalResult(outputs []delivery, topic string, table bool) []record.Record {
	var events []record.Record
	rows := map[string]record.Record{}
	for _, output := range outputs {
		switch r := output.records[0]; {
		case output.topic != topic:
		case !table:
			events = append(events, r)
		case r.Value == nil:
			delete(rows, string(r.Key))
		default:
			// A row's time depends on the updates before it, which may have been merged.
			rows[string(r.Key)] = record.Record{Key: r.Key, Value: r.Value}
		}
	}
	events = slices.AppendSeq(events, maps.Values(rows))
	slices.SortFunc(events, compareRecords)
	return events
}

func compareRecords(a, b record.Record) int {
	return cmp.Or(bytes.Compare(a.Key, b.Key), bytes.Compare(a.Value, b.Value), cmp.Compare(a.Time, b.Time))
}
