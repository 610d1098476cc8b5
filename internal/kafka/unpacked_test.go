package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
)

func (r *reader) next() (records []record.Record) {
	require.NoError(r.t, r.until(func(batch record.Batch) bool {
		records = batch.Records
		return len(records) > 0
	}))
	return records
}

func TestCursorsAtOnePlaceUnpackOnce(t *testing.T) {
	p := newPartition(t)
	p.commit("a", "b", "c")
	first, second := p.open(0), p.open(1)
	mine, theirs := first.next(), second.next()
	require.Same(t, &mine[1], &theirs[0])
	first.Close()
	require.Equal(t, "c", string(theirs[1].Value), "the records last for the cursor that still has them")
}

func TestCursorsThatPassEachOtherGetEveryRecordOnce(t *testing.T) {
	p := newPartition(t)
	random, producer := rand.New(rand.NewPCG(1, 0)), p.producer("")
	value := func(n int) string { return fmt.Sprintf("%0300d", n) }
	total := 0
	for range 25 {
		var values []string
		for range 1 + random.IntN(600) {
			values, total = append(values, value(total)), total+1
		}
		require.NoError(t, producer.Commit(t.Context(), []*kafka.Outbox{p.outbox(values...)}))
	}
	readers := []*reader{p.open(0), p.open(0), p.open(0), p.open(0)}
	last, counts := make([][]record.Record, len(readers)), make([]int, len(readers))
	for done := 0; done < len(readers); {
		i := random.IntN(len(readers))
		// A read is checked only now, after the others have had time to spoil it.
		for _, r := range last[i] {
			require.Equal(t, value(counts[i]), string(r.Value))
			if counts[i]++; counts[i] == total {
				done++
			}
		}
		if last[i] = nil; counts[i] < total {
			last[i] = readers[i].next()
		}
	}
}
