package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/test/testbed"
)

// pastTimeout is longer than the coordinators' default --worker-timeout.
const pastTimeout = 6 * time.Second

// caughtUpMillis is how far results may trail the input when there is no backlog.
const caughtUpMillis = 3000

// fault is one kind of harm. inject returns once it has been done and undone.
type fault struct {
	name string
	// weight is how often it comes in each round after the first, which has every kind once.
	weight int
	inject func(*trial) error
}

var faults = []fault{
	{"kill-worker", 8, (*trial).killWorker},
	{"wipe-worker", 6, (*trial).wipeWorker},
	{"pause-worker", 2, (*trial).pauseWorker},
	{"fail-disk", 1, (*trial).failDisk},
	{"isolate-worker", 1, (*trial).isolateWorker},
	{"cut-link", 5, (*trial).cutLink},
	{"delay-link", 3, (*trial).delayLink},
	{"lose-commit", 12, (*trial).loseCommit},
	{"add-worker", 3, (*trial).addOneWorker},
	{"drain-worker", 3, (*trial).drainWorker},
	{"kill-leader", 4, (*trial).killLeader},
	{"pause-leader", 2, (*trial).pauseLeader},
	{"wipe-coordinator", 1, (*trial).wipeCoordinator},
	{"lose-quorum", 2, (*trial).loseQuorum},
	{"hang-broker", 3, comparedWithPlain((*trial).hangBroker)},
	{"depose-broker", 3, comparedWithPlain((*trial).deposeBroker)},
	{"kill-broker", 1, comparedWithPlain((*trial).killBroker)},
	{"roll-brokers", 1, comparedWithPlain((*trial).rollBrokers)},
	{"reassign", 3, comparedWithPlain((*trial).reassign)},
	{"set-quota", 3, (*trial).setQuota},
	{"add-partition", 1, (*trial).addPartition},
	{"change-aggregate", 2, changeQuery("TABLE")},
	{"change-join", 2, changeQuery("STREAM")},
	{"rebuild-query", 2, (*trial).rebuildQuery},
}

// chooseFaults returns those that are named, or all.
func chooseFaults(names []string) ([]fault, error) {
	if len(names) == 0 {
		return faults, nil
	}
	return chooseByName(names, faults, func(f fault) string { return f.name })
}

// schedule returns the first n faults of a seed.
func schedule(seed uint64, kinds []fault, n int) []fault {
	random := rand.New(rand.NewPCG(seed, 0))
	var all []fault
	for len(all) < n {
		var round []fault
		for _, f := range kinds {
			if len(all) == 0 {
				f.weight = 1
			}
			round = append(round, slices.Repeat([]fault{f}, f.weight)...)
		}
		random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		all = append(all, round...)
	}
	return all[:n]
}

func (t *trial) anyOf(nodes []*testbed.Node) *testbed.Node {
	n := nodes[t.random.IntN(len(nodes))]
	t.note(n.Name)
	return n
}

func (t *trial) maybe(variant string) bool {
	chosen := t.random.IntN(2) == 0
	if chosen {
		t.note(variant)
	}
	return chosen
}

func (t *trial) between(least, most time.Duration) time.Duration {
	d := (least + time.Duration(t.random.Int64N(int64(most-least)))).Round(time.Millisecond)
	t.note(d.String())
	return d
}

// killWorker times the failover, from a cluster that is whole to new results in every partition.
func (t *trial) killWorker() error {
	if err := t.recover(); err != nil {
		return err
	}
	n, killed := t.anyOf(t.Workers), time.Now()
	n.Kill()
	if err := t.awaitResults(); err != nil {
		return err
	}
	t.timed(&t.report.WorkerFailover, time.Since(killed))
	return n.Start()
}

// wipeWorker restarts a worker with an empty disk, or all of them, which leaves no standby.
func (t *trial) wipeWorker() error {
	victims := t.Workers
	if t.random.IntN(4) > 0 {
		victims = []*testbed.Node{t.anyOf(t.Workers)}
	}
	var errs []error
	for _, n := range victims {
		n.Kill()
	}
	for _, n := range victims {
		errs = append(errs, n.Wipe(), n.Start())
	}
	return errors.Join(errs...)
}

// pauseWorker stops a worker until others have its tasks, in the middle of a transaction or wherever it is.
func (t *trial) pauseWorker() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.Workers)
	pause := func() { n.Signal(syscall.SIGSTOP) }
	defer n.Signal(syscall.SIGCONT)
	if !t.maybe("in a transaction") {
		pause()
	} else if err := t.spring(n, &testbed.Trap{Kind: kmsg.Produce, Before: pause}); err != nil {
		return err
	}
	t.Sleep(pastTimeout)
	return t.awaitResults()
}

// isolateWorker cuts a worker off from the coordinators but not from Kafka. Only fencing stops it.
func (t *trial) isolateWorker() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.Workers)
	n.Control.Cut()
	defer n.Control.Mend()
	t.Sleep(pastTimeout)
	return t.awaitResults()
}

// failDisk makes the system refuse all of a worker's writes, and gives it more state than
// fits in memory until it tells of one. The queries must go on while the disk is broken.
func (t *trial) failDisk() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.Workers)
	before := n.DiskErrors.Load()
	if err := n.LimitFiles("0"); err != nil {
		return err
	}
	n.Up = false
	err := t.Await(func() error {
		if n.DiskErrors.Load() > before {
			return nil
		}
		// It gets more only once it has dealt with the last, or a slow machine would never catch up.
		if t.load.bulky.Load() == 0 && t.sinks.past(t.load.clock.now()-caughtUpMillis) == nil {
			t.load.bulky.Store(bulkyAccounts)
		}
		return fmt.Errorf("no write of %s has failed", n.Name)
	})
	if err == nil {
		err = t.awaitResults()
	}
	if err != nil {
		return err
	}
	n.Kill()
	return n.Start()
}

// anyLinks picks a node's link to Kafka, to the other nodes, or both.
func (t *trial) anyLinks() []*testbed.Link {
	n, choice := t.anyOf(slices.Concat(t.Workers, t.Nodes())), t.random.IntN(3)
	t.note([]string{"Kafka", "control", "both"}[choice])
	return [][]*testbed.Link{{n.Kafka}, {n.Control}, {n.Kafka, n.Control}}[choice]
}

func (t *trial) cutLink() error {
	links, reset := t.anyLinks(), t.maybe("then reset")
	for _, l := range links {
		l.Cut()
	}
	t.Sleep(t.between(200*time.Millisecond, pastTimeout))
	for _, l := range links {
		if reset {
			l.Reset()
		}
		l.Mend()
	}
	return nil
}

func (t *trial) delayLink() error {
	delay := t.between(20*time.Millisecond, 1200*time.Millisecond)
	for _, l := range t.anyLinks() {
		l.Delay.Store(int64(delay))
		defer l.Mend()
	}
	t.Sleep(time.Second + 2*delay)
	return nil
}

func (t *trial) loseCommit() error {
	if err := t.recover(); err != nil {
		return err
	}
	return t.loseNextCommit()
}

// loseNextCommit keeps from a worker the answer to a request that the broker has carried out.
func (t *trial) loseNextCommit() error {
	n := t.anyOf(t.Workers)
	variants := []struct {
		name string
		trap testbed.Trap
	}{
		{"no answer", testbed.Trap{Kind: kmsg.EndTxn}},
		{"garbled answer", testbed.Trap{Kind: kmsg.EndTxn, Garble: true}},
		{"killed before the answer", testbed.Trap{Kind: kmsg.EndTxn, Before: func() { n.Signal(syscall.SIGKILL) }}},
		{"no answer to its records", testbed.Trap{Kind: kmsg.Produce}},
		{"garbled answer to its records", testbed.Trap{Kind: kmsg.Produce, Garble: true}},
	}
	variant := variants[t.random.IntN(len(variants))]
	t.note(variant.name)
	kills := variant.trap.Before != nil
	n.Up = !kills
	if err := t.spring(n, &variant.trap); err != nil || !kills {
		return err
	}
	n.Kill()
	return n.Start()
}

func (t *trial) spring(n *testbed.Node, trap *testbed.Trap) error {
	trap.Sprung = make(chan struct{})
	n.Kafka.Trap.Store(trap)
	select {
	case <-trap.Sprung:
		return nil
	case <-t.Ctx.Done():
		return t.Ctx.Err()
	case <-time.After(testbed.Patience):
		return fmt.Errorf("%s has sent no %s request in %s", n.Name, trap.Kind.Name(), testbed.Patience)
	}
}

// addOneWorker and drainWorker keep the cluster at three or four workers.
func (t *trial) addOneWorker() error {
	if len(t.Workers) > trialWorkers {
		if err := t.drainWorker(); err != nil {
			return err
		}
	}
	return t.startWorker()
}

func (t *trial) drainWorker() error {
	if err := t.Await(t.Whole); err != nil {
		return err
	}
	if err := t.Drain(t.anyOf(t.Workers), t.maybe("by a call")); err != nil || len(t.Workers) >= trialWorkers {
		return err
	}
	return t.startWorker()
}

func (t *trial) withoutLeader(harm func(*testbed.Node)) (*testbed.Node, error) {
	leader, took, err := timeElection(t.Cluster, harm, &t.catalog)
	if err == nil {
		t.note(leader.Name)
		t.timed(&t.report.LeaderFailover, took)
	}
	return leader, err
}

func (t *trial) killLeader() error {
	leader, err := t.withoutLeader((*testbed.Node).Kill)
	if err != nil {
		return err
	}
	return leader.Start()
}

// pauseLeader leaves a coordinator that wakes up and believes that it leads.
func (t *trial) pauseLeader() error {
	leader, err := t.withoutLeader(func(n *testbed.Node) { n.Signal(syscall.SIGSTOP) })
	if err == nil {
		t.Sleep(t.between(0, 2*time.Second))
		leader.Signal(syscall.SIGCONT)
	}
	return err
}

// wipeCoordinator brings one back as a new member, as docs/operations.md says to.
func (t *trial) wipeCoordinator() error {
	if err := t.Await(t.Whole); err != nil {
		return err
	}
	n := t.anyOf(t.Coordinators)
	n.Kill()
	for i, flag := range n.Command {
		n.Command[i] = strings.Replace(flag, "--peers=", "--join=", 1)
	}
	if err := errors.Join(n.Wipe(), n.Start()); err != nil {
		return err
	}
	alone, err := testbed.Connect([]*testbed.Node{n})
	if err != nil {
		return err
	}
	defer alone.Close()
	return t.catalog.create(t.Ctx, alone)
}

// loseQuorum kills two coordinators or all three while a statement is under way, and may restart a worker meanwhile.
func (t *trial) loseQuorum() error {
	victims := slices.Clone(t.Coordinators)
	if t.maybe("all but") {
		spared := t.anyOf(victims)
		victims = slices.DeleteFunc(victims, func(n *testbed.Node) bool { return n == spared })
	}
	created := make(chan error, 1)
	go func() { created <- t.catalog.create(t.Ctx, t.SQL) }()
	t.Sleep(t.between(0, 10*time.Millisecond))
	for _, n := range victims {
		n.Kill()
	}
	if t.maybe("and") {
		n := t.anyOf(t.Workers)
		n.Kill()
		victims = append(victims, n)
	}
	t.Sleep(t.between(time.Second, 3*time.Second))
	var errs []error
	for _, n := range victims {
		errs = append(errs, n.Start())
	}
	return errors.Join(append(errs, <-created)...)
}
