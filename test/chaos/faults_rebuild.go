package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
	"github.com/sluice-sql/sluice/test/testbed"
)

// rebuildFaults begin without delay, so that they fall in a chosen stage of a rebuild.
var rebuildFaults = []fault{
	{"wipe-worker", 2, (*trial).wipeWorker},
	{"restart-worker", 3, (*trial).restartWorker},
	{"cut-link", 2, (*trial).cutLink},
	{"lose-commit", 3, (*trial).loseNextCommit},
	{"kill-leader", 3, (*trial).killLeader},
	{"lose-quorum", 1, (*trial).loseQuorum},
	{"hang-broker", 1, withAllReplicas((*trial).hangBroker)},
	{"depose-broker", 1, withAllReplicas((*trial).deposeBroker)},
}

func withAllReplicas(harm func(*trial) error) func(*trial) error {
	return func(t *trial) error {
		if err := t.awaitReplicas(trialBrokers); err != nil {
			return err
		}
		return harm(t)
	}
}

func (t *trial) restartWorker() error {
	n := t.anyOf(t.Workers)
	n.Kill()
	return n.Start()
}

// changeQuery gives a stream or a table its addition, or takes that away again.
func changeQuery(kind string) func(*trial) error {
	return func(t *trial) error {
		q := t.anyQuery(func(q query) bool { return q.kind == kind && q.addition != nil })
		changes := append(t.changes[q.sink], change{began: t.load.clock.now(), ended: math.MaxInt64})
		t.changes[q.sink] = changes
		if err := t.rebuild(q, q.statement(t.load.prefix, len(changes)%2 == 1)); err != nil {
			return err
		}
		changes[len(changes)-1].ended = t.load.clock.now()
		return nil
	}
}

// rebuildQuery rebuilds any query as it is, which must change no result.
func (t *trial) rebuildQuery() error {
	q, id := t.anyQuery(func(query) bool { return true }), ""
	if err := t.Await(func() error {
		described, err := t.describe(q)
		id = described.GetId()
		return err
	}); err != nil {
		return err
	}
	return t.rebuild(q, "REBUILD "+id+";")
}

func (t *trial) anyQuery(fits func(query) bool) query {
	fitting := slices.DeleteFunc(slices.Clone(queries), func(q query) bool { return !fits(q) })
	q := fitting[t.random.IntN(len(fitting))]
	t.note(q.sink)
	return q
}

// rebuild runs a statement, and does some harm while the new version catches up and again at the switch or just after it.
func (t *trial) rebuild(q query, statement string) error {
	if err := errors.Join(t.recover(), t.Exec(statement)); err != nil {
		return err
	}
	t.alone = false
	stages := []pb.RebuildStatus_Stage{pb.RebuildStatus_STAGE_CATCHING_UP, pb.RebuildStatus_STAGE_SWITCHING}
	if t.random.IntN(3) == 0 {
		stages[1] = pb.RebuildStatus_STAGE_WRITING_DIFFERENCES
	}
	// The first round of a schedule has every kind once, whatever its weight.
	harms := schedule(t.random.Uint64(), rebuildFaults, len(rebuildFaults)+len(stages))[len(rebuildFaults):]
	for i, wanted := range stages {
		stage, err := t.awaitStage(q, wanted)
		if err != nil {
			return err
		}
		t.note(fmt.Sprintf("%s when %s", harms[i].name, stageNames[stage]))
		t.report.InRebuilds[stageNames[stage]]++
		if err := harms[i].inject(t); err != nil {
			return err
		}
	}
	_, err := t.awaitStage(q, stageOver)
	return err
}

// stageOver comes after the stages of a rebuild.
const stageOver = pb.RebuildStatus_STAGE_WRITING_DIFFERENCES + 1

var stageNames = map[pb.RebuildStatus_Stage]string{
	pb.RebuildStatus_STAGE_CATCHING_UP: "catching-up", pb.RebuildStatus_STAGE_SWITCHING: "switching",
	pb.RebuildStatus_STAGE_WRITING_DIFFERENCES: "writing-differences", stageOver: "just-over",
}

// awaitStage returns the stage of a query's rebuild once that is the wanted one or a later one.
func (t *trial) awaitStage(q query, wanted pb.RebuildStatus_Stage) (stage pb.RebuildStatus_Stage, err error) {
	err = t.AwaitPromptly(func() error {
		described, err := t.describe(q)
		if err != nil {
			return err
		}
		r := described.Rebuild
		if stage = r.GetStage(); r == nil {
			stage = stageOver
		}
		return testbed.Unless(stage >= wanted, "the rebuild of %s is %s, with %d offsets left; it waits for %q and has the errors %q",
			q.sink, stageNames[stage], r.GetLeft(), r.GetWaitsFor(), r.GetNext().GetErrors())
	})
	return stage, err
}

func (t *trial) describe(q query) (*pb.QueryDescription, error) {
	status, err := t.Status()
	for _, described := range status.GetQueries() {
		if strings.EqualFold(described.Sink, q.sink) {
			return described, nil
		}
	}
	return nil, errors.Join(err, fmt.Errorf("no query writes %s", q.sink))
}
