package main

import (
	"cmp"
	"context"
	"log"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
)

const checkEvents = 250_000

// check runs every engine on the same small topics, and measures nothing. Its JVMs are not fit for timing, so it keeps them to itself.
func (b *bench) check(ctx context.Context) error {
	b.endSeries()
	defer b.endSeries()
	data := dataset.Data{Seed: b.seed, Rounds: cmp.Or(b.events, checkEvents) / dataset.EventsPerRound}
	return b.eachPair(ctx, b.among(everyWorkload), func(s *series, w workload.Workload) error {
		j := b.newJob(w, data)
		j.timed = false
		_, err := s.run(ctx, j)
		if err == nil {
			log.Printf("%s on %s: equal, %d rows", w.Name, s.engine.name, j.want.Rows)
		}
		return err
	})
}
