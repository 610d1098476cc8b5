package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/client"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	// patience is how long anything may take before the cluster is held to be stuck.
	patience     = 3 * time.Minute
	pollInterval = 25 * time.Millisecond
)

// cluster is Sluice's processes on one broker. It belongs to one goroutine.
type cluster struct {
	ctx    context.Context
	broker *broker
	binary string
	// id is the service id, and dir holds the nodes' data and logs.
	id, dir string

	coordinators, workers []*node
	workersMade           int
	// sql reaches the coordinators over no link.
	sql *client.Client
}

func startCluster(ctx context.Context, b *broker, binary, dir string, coordinators int) (c *cluster, err error) {
	c = &cluster{ctx: ctx, broker: b, binary: binary, id: filepath.Base(dir), dir: dir}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return c, err
	}
	for i := range coordinators {
		n, err := c.newNode("coordinator", i)
		if err == nil {
			n.address, err = proxy(ctx, n.direct, n.control.serveBytes)
		}
		if err != nil {
			return c, err
		}
		c.coordinators = append(c.coordinators, n)
	}
	for _, n := range c.coordinators {
		n.command = append(n.command, "--advertise="+n.address, "--peers="+c.peers())
		if err := n.start(); err != nil {
			return c, err
		}
	}
	c.sql, err = connect(c.coordinators)
	return c, err
}

func (c *cluster) peers() string {
	var addresses []string
	for _, n := range c.coordinators {
		addresses = append(addresses, n.address)
	}
	return strings.Join(addresses, ",")
}

func connect(coordinators []*node) (*client.Client, error) {
	var addresses []string
	for _, n := range coordinators {
		addresses = append(addresses, n.direct)
	}
	return client.Connect(addresses, client.WithRetryFor(patience))
}

func (c *cluster) newNode(role string, number int) (*node, error) {
	n := &node{name: fmt.Sprint(role, number), direct: loopback(freePorts(1)), dir: c.dir, control: newLink()}
	n.address, n.kafka = n.direct, c.broker.link(n.name)
	settings := n.data() + ".properties"
	n.command = []string{c.binary, role, "--service-id=" + c.id, "--listen=" + n.direct, "--data-dir=" + n.data(),
		"--http-listen=127.0.0.1:0", "--pprof", "--kafka=" + c.broker.proxied, "--kafka-config=" + settings}
	return n, os.WriteFile(settings, []byte("client.id="+n.name+"\n"), 0o644)
}

// addWorker starts one that has a link of its own to the coordinators. Each tries a different one first.
func (c *cluster) addWorker(flags ...string) (*node, error) {
	n, err := c.newNode("worker", c.workersMade)
	if err != nil {
		return nil, err
	}
	c.workersMade++
	for i := range c.coordinators {
		address, err := proxy(c.ctx, c.coordinators[(c.workersMade+i)%len(c.coordinators)].address, n.control.serveBytes)
		if err != nil {
			return nil, err
		}
		n.command = append(n.command, "--join="+address)
	}
	n.command = append(n.command, flags...)
	c.workers = append(c.workers, n)
	return n, n.start()
}

// drain has a worker hand its tasks over, by a call or else by SIGTERM, and waits for its exit.
func (c *cluster) drain(n *node, byCall bool) error {
	n.up = false
	if byCall {
		ctx, cancel := context.WithTimeout(c.ctx, patience)
		defer cancel()
		if _, err := c.sql.Admin().Drain(ctx, &pb.DrainRequest{Worker: n.address}); err != nil {
			return err
		}
	} else {
		n.signal(os.Interrupt)
	}
	if err := c.await(func() error { return unless(n.hasExited(), "%s has not exited after its drain", n.name) }); err != nil {
		return err
	}
	c.workers = slices.DeleteFunc(c.workers, func(other *node) bool { return other == n })
	return n.wipe()
}

func (c *cluster) nodes() []*node { return slices.Concat(c.coordinators, c.workers) }

func (c *cluster) stop() {
	for _, n := range c.nodes() {
		if n.process != nil {
			n.kill()
		}
		n.kafka.mend()
		n.control.mend()
	}
	if c.sql != nil {
		c.sql.Close()
	}
}

func (c *cluster) exec(sql string) error {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	_, err := c.sql.Exec(ctx, sql)
	return err
}

func (c *cluster) status() (*pb.GetClusterStatusResponse, error) {
	ctx, cancel := context.WithTimeout(c.ctx, 10*time.Second)
	defer cancel()
	return c.sql.Admin().GetClusterStatus(ctx, &pb.GetClusterStatusRequest{Tasks: true})
}

// timeElection harms the leader of a whole cluster, and times how long the others take to carry out a statement.
func (c *cluster) timeElection(harm func(*node), streams *catalog) (leader *node, took time.Duration, err error) {
	if err := c.await(func() error {
		status, _ := c.status()
		for _, member := range status.GetCoordinators() {
			if i := slices.IndexFunc(c.coordinators, func(n *node) bool { return n.address == member.Address }); member.Leader && i >= 0 {
				leader = c.coordinators[i]
			}
		}
		return errors.Join(unless(leader != nil, "no coordinator leads"), c.whole())
	}); err != nil {
		return nil, 0, err
	}
	others, err := connect(slices.DeleteFunc(slices.Clone(c.coordinators), func(n *node) bool { return n == leader }))
	if err != nil {
		return nil, 0, err
	}
	defer others.Close()
	lost := time.Now()
	harm(leader)
	err = streams.create(c.ctx, others)
	return leader, time.Since(lost), err
}

// whole says what keeps the cluster from having all its nodes at work and all its queries running.
func (c *cluster) whole() error {
	status, err := c.status()
	if err != nil {
		return err
	}
	faults := []error{
		unless(len(status.Coordinators) == len(c.coordinators), "there are %d coordinators", len(status.Coordinators)),
		unless(len(status.Workers) == len(c.workers), "there are %d workers", len(status.Workers)),
		unless(len(status.Problems) == 0, "the leader has problems: %q", status.Problems),
	}
	for _, member := range status.Coordinators {
		faults = append(faults, unless(member.Reachable, "the coordinator at %s is out of reach", member.Address))
	}
	for _, worker := range status.Workers {
		faults = append(faults, unless(worker.State == pb.WorkerStatus_STATE_LIVE && worker.ActiveTasks > 0,
			"the worker at %s is %s with %d tasks", worker.Address, worker.State, worker.ActiveTasks))
	}
	for _, query := range status.Queries {
		faults = append(faults, unless(query.State == pb.QueryState_QUERY_STATE_RUNNING, "%s is %s %q", query.Id, query.State, query.Errors))
	}
	return errors.Join(faults...)
}

// await polls until check has no complaint. It gives up if a process has ended by itself.
func (c *cluster) await(check func() error) error {
	began := time.Now()
	for err := check(); err != nil; err = check() {
		for _, n := range c.nodes() {
			if n.up && n.hasExited() {
				return fmt.Errorf("%s has ended by itself", n.name)
			}
		}
		if c.ctx.Err() != nil {
			return c.ctx.Err()
		}
		if time.Since(began) > patience {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		c.sleep(min(pollInterval+time.Since(began)/20, time.Second))
	}
	return nil
}

func (c *cluster) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
