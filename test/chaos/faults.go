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
)

// pastTimeout is longer than the coordinators' default --worker-timeout.
const pastTimeout = 6 * time.Second

// fault is one kind of harm. inject returns once it has been done and undone.
type fault struct {
	name string
	// weight is how often it comes in each round after the first, which has every kind once.
	weight int
	inject func(*trial) error
}

var faults = []fault{
	{"kill-worker", 4, (*trial).killWorker},
	{"wipe-worker", 3, (*trial).wipeWorker},
	{"pause-worker", 2, (*trial).pauseWorker},
	{"fail-disk", 1, (*trial).failDisk},
	{"isolate-worker", 1, (*trial).isolateWorker},
	{"cut-link", 3, (*trial).cutLink},
	{"delay-link", 2, (*trial).delayLink},
	{"lose-commit", 5, (*trial).loseCommit},
	{"add-worker", 2, (*trial).addOneWorker},
	{"drain-worker", 2, (*trial).drainWorker},
	{"kill-leader", 3, (*trial).killLeader},
	{"pause-leader", 2, (*trial).pauseLeader},
	{"wipe-coordinator", 1, (*trial).wipeCoordinator},
	{"lose-quorum", 2, (*trial).loseQuorum},
	{"restart-broker", 1, (*trial).restartBroker},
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

func (t *trial) anyOf(nodes []*node) *node {
	n := nodes[t.random.IntN(len(nodes))]
	t.note(n.name)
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
	n, killed := t.anyOf(t.workers), time.Now()
	n.kill()
	if err := t.awaitResults(); err != nil {
		return err
	}
	t.timed(&t.report.WorkerFailover, time.Since(killed))
	return n.start()
}

// wipeWorker restarts a worker with an empty disk, or all of them, which leaves no standby.
func (t *trial) wipeWorker() error {
	victims := t.workers
	if t.random.IntN(4) > 0 {
		victims = []*node{t.anyOf(t.workers)}
	}
	var errs []error
	for _, n := range victims {
		n.kill()
	}
	for _, n := range victims {
		errs = append(errs, n.wipe(), n.start())
	}
	return errors.Join(errs...)
}

// pauseWorker stops a worker until others have its tasks, in the middle of a transaction or wherever it is.
func (t *trial) pauseWorker() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.workers)
	pause := func() { n.signal(syscall.SIGSTOP) }
	defer n.signal(syscall.SIGCONT)
	if !t.maybe("in a transaction") {
		pause()
	} else if err := t.spring(n, &trap{kind: kmsg.Produce, before: pause}); err != nil {
		return err
	}
	t.sleep(pastTimeout)
	return t.awaitResults()
}

// isolateWorker cuts a worker off from the coordinators but not from Kafka. Only fencing stops it.
func (t *trial) isolateWorker() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.workers)
	n.control.cut()
	defer n.control.mend()
	t.sleep(pastTimeout)
	return t.awaitResults()
}

// failDisk makes the system refuse all of a worker's writes, and gives it more state than
// fits in memory until it tells of one. The queries must go on while the disk is broken.
func (t *trial) failDisk() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.workers)
	before := n.diskErrors.Load()
	if err := n.limitFiles("0"); err != nil {
		return err
	}
	n.up = false
	t.load.bulky.Store(true)
	err := t.await(func() error { return unless(n.diskErrors.Load() > before, "no write of %s has failed", n.name) })
	t.load.bulky.Store(false)
	if err == nil {
		err = t.awaitResults()
	}
	if err != nil {
		return err
	}
	n.kill()
	return n.start()
}

// anyLinks picks a node's link to Kafka, to the other nodes, or both.
func (t *trial) anyLinks() []*link {
	n, choice := t.anyOf(slices.Concat(t.workers, t.nodes())), t.random.IntN(3)
	t.note([]string{"Kafka", "control", "both"}[choice])
	return [][]*link{{n.kafka}, {n.control}, {n.kafka, n.control}}[choice]
}

func (t *trial) cutLink() error {
	links, reset := t.anyLinks(), t.maybe("then reset")
	for _, l := range links {
		l.cut()
	}
	t.sleep(t.between(200*time.Millisecond, pastTimeout))
	for _, l := range links {
		if reset {
			l.reset()
		}
		l.mend()
	}
	return nil
}

func (t *trial) delayLink() error {
	delay := t.between(20*time.Millisecond, 1200*time.Millisecond)
	for _, l := range t.anyLinks() {
		l.delay.Store(int64(delay))
		defer l.mend()
	}
	t.sleep(time.Second + 2*delay)
	return nil
}

// loseCommit keeps from a worker the answer to a request that the broker has carried out.
func (t *trial) loseCommit() error {
	if err := t.recover(); err != nil {
		return err
	}
	n := t.anyOf(t.workers)
	variants := []struct {
		name string
		trap trap
	}{
		{"no answer", trap{kind: kmsg.EndTxn}},
		{"garbled answer", trap{kind: kmsg.EndTxn, garble: true}},
		{"killed before the answer", trap{kind: kmsg.EndTxn, before: func() { n.signal(syscall.SIGKILL) }}},
		{"no answer to its records", trap{kind: kmsg.Produce}},
		{"garbled answer to its records", trap{kind: kmsg.Produce, garble: true}},
	}
	variant := variants[t.random.IntN(len(variants))]
	t.note(variant.name)
	kills := variant.trap.before != nil
	n.up = !kills
	if err := t.spring(n, &variant.trap); err != nil || !kills {
		return err
	}
	n.kill()
	return n.start()
}

func (t *trial) spring(n *node, trap *trap) error {
	trap.sprung = make(chan struct{})
	n.kafka.trap.Store(trap)
	select {
	case <-trap.sprung:
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	case <-time.After(patience):
		return fmt.Errorf("%s has sent no %s request in %s", n.name, trap.kind.Name(), patience)
	}
}

// addOneWorker and drainWorker keep the cluster at three or four workers.
func (t *trial) addOneWorker() error {
	if len(t.workers) > trialWorkers {
		if err := t.drainWorker(); err != nil {
			return err
		}
	}
	return t.startWorker()
}

func (t *trial) drainWorker() error {
	if err := t.await(t.whole); err != nil {
		return err
	}
	if err := t.drain(t.anyOf(t.workers), t.maybe("by a call")); err != nil || len(t.workers) >= trialWorkers {
		return err
	}
	return t.startWorker()
}

func (t *trial) withoutLeader(harm func(*node)) (*node, error) {
	leader, took, err := t.timeElection(harm, &t.catalog)
	if err == nil {
		t.note(leader.name)
		t.timed(&t.report.LeaderFailover, took)
	}
	return leader, err
}

func (t *trial) killLeader() error {
	leader, err := t.withoutLeader((*node).kill)
	if err != nil {
		return err
	}
	return leader.start()
}

// pauseLeader leaves a coordinator that wakes up and believes that it leads.
func (t *trial) pauseLeader() error {
	leader, err := t.withoutLeader(func(n *node) { n.signal(syscall.SIGSTOP) })
	if err == nil {
		t.sleep(t.between(0, 2*time.Second))
		leader.signal(syscall.SIGCONT)
	}
	return err
}

// wipeCoordinator brings one back as a new member, as docs/operations.md says to.
func (t *trial) wipeCoordinator() error {
	if err := t.await(t.whole); err != nil {
		return err
	}
	n := t.anyOf(t.coordinators)
	n.kill()
	for i, flag := range n.command {
		n.command[i] = strings.Replace(flag, "--peers=", "--join=", 1)
	}
	if err := errors.Join(n.wipe(), n.start()); err != nil {
		return err
	}
	alone, err := connect([]*node{n})
	if err != nil {
		return err
	}
	defer alone.Close()
	return t.catalog.create(t.ctx, alone)
}

// loseQuorum kills two coordinators or all three while a statement is under way, and may restart a worker meanwhile.
func (t *trial) loseQuorum() error {
	victims := slices.Clone(t.coordinators)
	if t.maybe("all but") {
		spared := t.anyOf(victims)
		victims = slices.DeleteFunc(victims, func(n *node) bool { return n == spared })
	}
	created := make(chan error, 1)
	go func() { created <- t.catalog.create(t.ctx, t.sql) }()
	t.sleep(t.between(0, 10*time.Millisecond))
	for _, n := range victims {
		n.kill()
	}
	if t.maybe("and") {
		n := t.anyOf(t.workers)
		n.kill()
		victims = append(victims, n)
	}
	t.sleep(t.between(time.Second, 3*time.Second))
	var errs []error
	for _, n := range victims {
		errs = append(errs, n.start())
	}
	return errors.Join(append(errs, <-created)...)
}

func (t *trial) restartBroker() error {
	how := "stop"
	if t.maybe("kill -9") {
		how = "kill"
	}
	return errors.Join(t.broker.do(how), t.broker.do("start"))
}
