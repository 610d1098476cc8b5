package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice-sql/sluice/bench/nexmark"
	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// The events span 13 seconds, so that there are several windows and some bids arrive after their window's end.
const testRounds = 2600

func TestSluiceGivesTheReferenceResultsOfNexmark(t *testing.T) {
	t.Chdir("..")
	broker := sluicetest.Start(t).Kafka
	client, err := connect(broker)
	require.NoError(t, err)
	defer client.Close()
	b := &bench{kafka: broker, client: client, admin: kadm.NewClient(client)}
	for _, w := range workload.Nexmark {
		t.Run(w.Name, func(t *testing.T) {
			j := b.newJob(w, nexmark.Data{Seed: 2, Rounds: testRounds})
			j.timed, j.commit = false, 20*time.Millisecond
			require.NoError(t, b.prepare(t.Context(), &j))
			server := sluicetest.Start(t, func(c *standalone.Config) { c.Kafka.Brokers, c.ServiceID = []string{broker}, j.ID })
			j.grpcAddress, j.httpAddress = server.Address, server.HTTPAddress
			require.NoError(t, submitToSluice(t.Context(), nil, &j))

			sink := newSinkReader(broker, j.ID, j.Layout)
			sluicetest.Eventually(t, func() error {
				stable, err := b.stableOffsets(t.Context(), j.ID)
				require.NoError(t, err)
				now := []sample{{stable: stable}}
				require.NoError(t, sink.fill(t.Context(), now))
				if now[0].result != j.want {
					return fmt.Errorf("%w: %v in place of %v", errUnequal, now[0].result, j.want)
				}
				return nil
			})
		})
	}
}
