package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

// The events span 13 seconds, so that there are several windows and some bids arrive after their window's end.
const testRounds = 2600

func TestSluiceGivesTheReferenceResults(t *testing.T) {
	t.Chdir("..")
	broker := sluicetest.Start(t).Kafka
	client, err := connect(broker)
	require.NoError(t, err)
	defer client.Close()
	b := &bench{kafka: broker, admin: kadm.NewClient(client)}
	for _, w := range slices.Concat(workload.Nexmark, workload.Shop, workload.Steady[1:]) {
		t.Run(w.Name, func(t *testing.T) {
			data := dataset.Data{Seed: 2, Rounds: testRounds}
			if w.Format == dataset.Shop {
				data.Rounds = minEvents / dataset.EventsPerRound
			}
			j := b.newJob(w, data)
			j.timed, j.commit = false, 20*time.Millisecond
			require.NoError(t, b.prepare(t.Context(), &j))
			server := sluicetest.Start(t, func(c *standalone.Config) { c.Kafka.Brokers, c.ServiceID = []string{broker}, j.ID })
			j.grpcAddress, j.httpAddress = server.Address, server.HTTPAddress
			require.NoError(t, submitToSluice(t.Context(), nil, &j))

			sink := newSinkReader(&j)
			sluicetest.Eventually(t, func() error {
				stable, err := b.stableOffsets(t.Context(), j.Results()...)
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
