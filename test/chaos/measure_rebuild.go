package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	rebuildKeys, rebuildRounds, rebuildPartitions = 1_000_000, 5, 4
	// liveKeys come after the others. Only their results count against a pause, since the differences would hide one.
	liveKeys = 40

	transfers = `CREATE STREAM transfers (id INT KEY, amount BIGINT) WITH (KAFKA_TOPIC = 'transfers', VALUE_FORMAT = 'JSON');`
	totals    = `CREATE OR REPLACE TABLE %s WITH (KAFKA_TOPIC = '%[1]s', ON_CHANGE = 'rebuild') AS SELECT id, SUM(amount) AS amount%s FROM transfers GROUP BY id;`
	counted   = ", COUNT(*) AS n"
)

// measureRebuild adds a count to a sum over a million keys, and compares that with creating the same table afresh.
func (r *rig) measureRebuild() error {
	amount := func(int32) []byte { return []byte(`{"amount":7}`) }
	err := testbed.CreateTopics(r.Ctx, r.producer, rebuildPartitions, "transfers", "afresh", "rebuilt")
	for i := 0; i < rebuildRounds && err == nil; i++ {
		err = r.fill("transfers", rebuildKeys, amount)
	}
	if err != nil {
		return err
	}
	worker, err := r.AddWorker()
	if err != nil {
		return err
	}
	// The first table also warms the broker up.
	if err := errors.Join(r.Exec(transfers+fmt.Sprintf(totals, "rebuilt", "")), r.awaitQueries(caughtUp)); err != nil {
		return err
	}
	if err := r.timeUntil(worker, "a new table catches up", fmt.Sprintf(totals, "afresh", counted), caughtUp); err != nil {
		return err
	}
	if err := r.Exec("DROP TABLE afresh;"); err != nil {
		return err
	}
	return r.rebuildUnderLoad(worker, amount(0))
}

func (r *rig) rebuildUnderLoad(worker *testbed.Node, value []byte) error {
	go func() {
		for ; r.Ctx.Err() == nil; r.Sleep(trickleInterval) {
			for key := range int32(liveKeys) {
				r.producer.Produce(r.Ctx, &kgo.Record{Topic: "transfers", Key: testbed.IntKey(rebuildKeys + key), Value: value}, nil)
			}
		}
	}()
	live, rewritten := pauses{last: map[int32]time.Time{}}, atomic.Int64{}
	complete := fmt.Sprintf(`{"AMOUNT":%d,"N":%d}`, 7*rebuildRounds, rebuildRounds)
	if err := testbed.Follow(r.Ctx, []string{r.Broker.Direct}, []string{"rebuilt"}, func(record *kgo.Record) {
		if binary.BigEndian.Uint32(record.Key) >= rebuildKeys {
			live.see(record)
		} else if string(record.Value) == complete {
			rewritten.Add(1)
		}
	}, kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())); err != nil {
		return err
	}
	longestPause := func() (pause time.Duration, err error) {
		r.Sleep(settling)
		now := time.Now()
		err = r.Await(func() error { pause, err = live.take(rebuildPartitions, now); return err })
		return pause, err
	}
	_, err1 := longestPause()
	usual, err2 := longestPause()
	r.figure("longest pause of a partition before the rebuild", "%s", usual)
	var catchingUp time.Duration
	switched := func(query *pb.QueryDescription) bool {
		if query.Rebuild.GetStage() == pb.RebuildStatus_STAGE_CATCHING_UP {
			pause, _ := live.take(0, time.Time{}) // It asks nothing of any partition.
			catchingUp = max(catchingUp, pause)
		}
		return query.GetRebuild().GetNext() == nil
	}
	if err := errors.Join(err1, err2, r.timeUntil(worker, "a rebuild catches up and switches", fmt.Sprintf(totals, "rebuilt", counted), switched)); err != nil {
		return err
	}
	r.figure("longest pause of a partition while it catches up", "%s", catchingUp)
	if err := r.timeUntil(worker, "it then writes its differences", "SHOW QUERIES;", func(q *pb.QueryDescription) bool { return q.Rebuild == nil }); err != nil {
		return err
	}
	pause, err := longestPause()
	r.figure("longest pause of a partition from the switch on", "%s", pause)
	return errors.Join(err, r.awaitCount(rebuildKeys, rewritten.Load),
		testbed.Unless(rewritten.Load() == rebuildKeys, "%d rows were rewritten", rewritten.Load()))
}

func caughtUp(query *pb.QueryDescription) bool {
	var read int64
	for _, task := range query.Tasks {
		for _, p := range task.GetReport().GetPositions() {
			if p.Topic == "transfers" {
				read += p.Offset
			}
		}
	}
	return read >= rebuildRounds*rebuildKeys && query.Lag == 0
}

func (r *rig) awaitQueries(holds func(*pb.QueryDescription) bool) error {
	return r.Await(func() error {
		status, err := r.Status()
		for _, query := range status.GetQueries() {
			err = errors.Join(err, testbed.Unless(holds(query), "%s is %s, with a lag of %d; its rebuild has %d offsets left",
				query.Id, query.State, query.Lag, query.Rebuild.GetLeft()))
		}
		return err
	})
}

// timeUntil runs a statement, and prints the time and the worker's CPU time until something holds of every query.
func (r *rig) timeUntil(worker *testbed.Node, what, sql string, holds func(*pb.QueryDescription) bool) error {
	before, err1 := usageOf(worker)
	began := time.Now()
	if err := errors.Join(err1, r.Exec(sql), r.awaitQueries(holds)); err != nil {
		return err
	}
	after, err := usageOf(worker)
	r.figure(what, "%.1f s, with %.1f s of CPU", time.Since(began).Seconds(), after.cpuSeconds-before.cpuSeconds)
	return err
}
