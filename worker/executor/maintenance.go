package executor

import (
	"context"
	"maps"
	"time"

	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/state"
)

const (
	mirrorInterval = time.Second
	// Shuffles are trimmed at every so many mirrorings.
	mirrorsPerTrim     = 5
	sweepInterval      = time.Hour
	maintenanceTimeout = 10 * time.Second
)

type offsets = map[record.Partition]int64

// maintain mirrors offsets, trims shuffles and deletes unused state. No result depends on these,
// and one that fails is done again later.
func (inc *Incarnation) maintain() {
	ticker, sweeps := time.NewTicker(mirrorInterval), time.NewTicker(sweepInterval)
	defer ticker.Stop()
	defer sweeps.Stop()
	var mirrored map[string]offsets
	var trimmed offsets
	for round := 1; ; {
		select {
		case <-inc.ctx.Done():
			return
		case <-inc.sweepDue:
			inc.sweep()
		case <-sweeps.C:
			inc.sweep()
		case <-ticker.C:
			ctx, cancel := context.WithTimeout(inc.ctx, maintenanceTimeout)
			groups, shuffles := inc.committedOffsets()
			mirrored = inc.mirror(ctx, groups, mirrored)
			if round++; round%mirrorsPerTrim == 0 {
				trimmed = inc.trim(ctx, shuffles, trimmed)
			}
			cancel()
		}
	}
}

// sweep deletes the local state of queries that have been dropped, and that of tasks which left
// too long ago for it to be of use. A slot deletes its own.
func (inc *Incarnation) sweep() {
	err := inc.rt.removeState(func(key taskKey, position state.Position) bool {
		inc.mu.Lock()
		defer inc.mu.Unlock()
		return inc.live != nil && inc.slots[key] == nil && (!inc.live[key.query] || !usable(position))
	})
	if err != nil {
		inc.cfg.Logger.Warn("cannot delete local state that is no longer needed", "error", err)
	}
}

// committedOffsets returns the active tasks' offsets in their sources, by consumer group, and in shuffles.
func (inc *Incarnation) committedOffsets() (groups map[string]offsets, shuffles offsets) {
	inc.mu.Lock()
	defer inc.mu.Unlock()
	groups, shuffles = map[string]offsets{}, offsets{}
	for _, s := range inc.slots {
		if s.spec.role != roleActive {
			continue
		}
		group := inc.cfg.Names.Group(s.spec.query.Id)
		for _, p := range s.status.positions() {
			switch {
			case p.Shuffle && p.Offset > 0:
				shuffles[p.Partition] = p.Offset
			case !p.Shuffle && p.Offset >= 0 && !s.spec.query.Muted:
				if groups[group] == nil {
					groups[group] = offsets{}
				}
				groups[group][p.Partition] = p.Offset
			}
		}
	}
	return groups, shuffles
}

// mirror commits the offsets that differ from those done, and returns what is done then.
func (inc *Incarnation) mirror(ctx context.Context, groups, done map[string]offsets) map[string]offsets {
	for group, wanted := range groups {
		if maps.Equal(wanted, done[group]) {
			continue
		}
		if err := inc.cfg.Aux.Mirror(ctx, group, wanted); err != nil {
			inc.cfg.Logger.Debug("cannot mirror offsets", "group", group, "error", err)
			delete(groups, group)
		}
	}
	return groups
}

// trim deletes the shuffle records that have been processed since done, and returns what is done then.
func (inc *Incarnation) trim(ctx context.Context, shuffles, done offsets) offsets {
	wanted := maps.Clone(shuffles)
	maps.DeleteFunc(wanted, func(p record.Partition, offset int64) bool { return done[p] == offset })
	if len(wanted) == 0 {
		return shuffles
	}
	if err := inc.cfg.Aux.Trim(ctx, wanted); err != nil {
		if inc.ctx.Err() == nil {
			inc.cfg.Logger.Warn("cannot trim shuffle topics", "error", err)
		}
		return done
	}
	return shuffles
}
