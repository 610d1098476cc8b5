package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/base/wake"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/worker/state"
)

const (
	// Half of the changelogs' delete.retention.ms. Older state may have missed tombstones that are gone.
	maxStateAge = 12 * time.Hour
	// A standby with nothing to read still gives memory back this often.
	standbyTrimInterval = 5 * time.Second
)

func usable(position state.Position) bool {
	return position.Offset > 0 && time.Since(position.CaughtUp) < maxStateAge
}

// proofKey is a changelog key in the task's own store, which never has a value.
var proofKey = append([]byte{state.OwnStore}, "end"...)

// proveEnd returns an offset before which the changelog has all that was ever committed to it. To ask
// would not do: a deposed leader gives its old end, from which the task would repeat its output.
func (s *slot) proveEnd(ctx context.Context) (int64, error) {
	s.inc.cfg.Tables.Withdraw(s.key.proto())
	if err := s.openState(record.Unknown); err != nil {
		return 0, err
	}
	// This comes first, or the writes of repeated attempts would in time hide that the changelog is too short.
	if s.state.Position().Offset > 0 {
		ends, err := s.fetcher.Ends(ctx, []record.Partition{s.changelog}, false)
		if err == nil {
			err = s.openState(ends[s.changelog])
		}
		if err != nil {
			return 0, err
		}
	}
	return s.fetcher.ProveEnd(ctx, s.changelog, proofKey)
}

// openState leaves the slot with state that its changelog can bring up to the offset end.
func (s *slot) openState(end int64) (err error) {
	for {
		if s.state == nil {
			s.state, err = s.inc.rt.openState(s.key)
			if err != nil {
				s.checkDisk(err)
				return err
			}
		}
		position := s.state.Position()
		if position.Offset > end {
			// Starting afresh would repeat all the output since the query began.
			return fmt.Errorf("%s partition %d ends at offset %d, and this worker has seen it reach %d: Kafka has lost committed records",
				s.changelog.Topic, s.key.partition, end, position.Offset)
		}
		if position.Offset == 0 || usable(position) {
			return nil
		}
		s.closeState(true)
		if err := context.Cause(s.inc.ctx); err != nil {
			return err
		}
	}
}

// restore applies the committed changelog from where the local state stands up to the
// offset end. With record.Unknown it follows the changelog until ctx ends.
func (s *slot) restore(ctx context.Context, end int64) error {
	// On the way the state holds parts of transactions.
	s.inc.cfg.Tables.Withdraw(s.key.proto())
	if err := s.openState(end); err != nil {
		return err
	}
	at := s.state.Position()
	if at.Offset == 0 {
		at.CaughtUp = time.Now()
	}
	if at.Offset < end {
		if err := s.replay(ctx, at, end); err != nil {
			return err
		}
	}
	s.state.Restored(s.state.Position().Offset, time.Now())
	s.status.restoring(0, s.state.Bytes())
	return ctx.Err()
}

func (s *slot) replay(ctx context.Context, at state.Position, end int64) error {
	arrived := wake.NewSignal()
	cfg := kafka.CursorConfig{Partition: s.changelog, Offset: at.Offset, MaxOpen: kafka.MaxOpen, Notify: arrived.Notify}
	if standby := end == record.Unknown; standby {
		cfg.Interval = s.inc.cfg.CommitInterval
	}
	cursor := s.fetcher.Open(cfg)
	defer cursor.Close()
	ticker := time.NewTicker(standbyTrimInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		batch, err := cursor.Read()
		if err != nil {
			return fmt.Errorf("restoring from %w", err)
		}
		if time.Since(at.CaughtUp) > 3*maxStateAge/2 {
			return fmt.Errorf("the local state last had all of its changelog at %s, too long ago to go on from", at.CaughtUp.Format(time.RFC3339))
		}
		for i := range batch.Records {
			s.state.Restore(batch.Records[i].Key, batch.Records[i].Value)
		}
		moved := batch.Next > at.Offset
		if at.Offset = batch.Next; at.Offset >= batch.End {
			at.CaughtUp = time.Now()
		}
		s.state.Restored(at.Offset, at.CaughtUp)
		s.state.Trim()
		if err := s.state.Err(); err != nil || at.Offset >= end {
			return err
		}
		if target := min(end, batch.End); target != record.Unknown {
			s.status.restoring(max(target-at.Offset, 0), s.state.Bytes())
		}
		if !moved {
			select {
			case <-arrived:
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}
