package testbed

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
	// Patience is how long anything may take before the cluster is held to be stuck.
	Patience     = 3 * time.Minute
	pollInterval = 25 * time.Millisecond
)

// Cluster is Sluice's processes on one Kafka. It belongs to one goroutine.
type Cluster struct {
	Ctx    context.Context
	Broker *Broker
	Binary string
	// ID is the service id, and dir holds the nodes' data and logs.
	ID, dir string

	Coordinators, Workers []*Node
	WorkersMade           int
	// ClientProperties are lines for the Kafka settings of the next nodes.
	ClientProperties string
	// SQL reaches the coordinators over no link.
	SQL *client.Client
}

// StartCluster starts the coordinators. The last name in dir is the service id. Call Stop even after an error.
func StartCluster(ctx context.Context, b *Broker, binary, dir string, coordinators int, flags ...string) (c *Cluster, err error) {
	c = &Cluster{Ctx: ctx, Broker: b, Binary: binary, ID: filepath.Base(dir), dir: dir}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return c, err
	}
	for i := range coordinators {
		n, err := c.newNode("coordinator", i)
		if err == nil {
			n.Address, err = proxy(ctx, n.direct, n.Control.serveBytes)
		}
		if err != nil {
			return c, err
		}
		c.Coordinators = append(c.Coordinators, n)
	}
	for _, n := range c.Coordinators {
		n.Command = slices.Concat(n.Command, []string{"--advertise=" + n.Address, "--peers=" + c.peers()}, flags)
		if err := n.Start(); err != nil {
			return c, err
		}
	}
	c.SQL, err = Connect(c.Coordinators)
	return c, err
}

func (c *Cluster) peers() string {
	var addresses []string
	for _, n := range c.Coordinators {
		addresses = append(addresses, n.Address)
	}
	return strings.Join(addresses, ",")
}

// Connect returns a client that reaches these coordinators over no link.
func Connect(coordinators []*Node) (*client.Client, error) {
	var addresses []string
	for _, n := range coordinators {
		addresses = append(addresses, n.direct)
	}
	return client.Connect(addresses, client.WithRetryFor(Patience))
}

func (c *Cluster) newNode(role string, number int) (*Node, error) {
	n := &Node{Name: fmt.Sprint(role, number), direct: Loopback(FreePorts(1)), dir: c.dir, Control: newLink()}
	n.Address, n.Kafka = n.direct, c.Broker.link(n.Name)
	settings := n.data() + ".properties"
	n.Command = []string{c.Binary, role, "--service-id=" + c.ID, "--listen=" + n.direct, "--data-dir=" + n.data(),
		"--http-listen=127.0.0.1:0", "--pprof", "--kafka=" + c.Broker.proxied, "--kafka-config=" + settings}
	return n, os.WriteFile(settings, []byte("client.id="+n.Name+"\n"+c.ClientProperties), 0o644)
}

// AddWorker starts one that has a link of its own to the coordinators. Each tries a different one first.
func (c *Cluster) AddWorker(flags ...string) (*Node, error) {
	n, err := c.newNode("worker", c.WorkersMade)
	if err != nil {
		return nil, err
	}
	c.WorkersMade++
	for i := range c.Coordinators {
		address, err := proxy(c.Ctx, c.Coordinators[(c.WorkersMade+i)%len(c.Coordinators)].Address, n.Control.serveBytes)
		if err != nil {
			return nil, err
		}
		n.Command = append(n.Command, "--join="+address)
	}
	n.Command = append(n.Command, flags...)
	c.Workers = append(c.Workers, n)
	return n, n.Start()
}

// Drain has a worker hand its tasks over, by a call or else by SIGTERM, and waits for its exit.
func (c *Cluster) Drain(n *Node, byCall bool) error {
	n.Up = false
	if byCall {
		ctx, cancel := context.WithTimeout(c.Ctx, Patience)
		defer cancel()
		if _, err := c.SQL.Admin().Drain(ctx, &pb.DrainRequest{Worker: n.Address}); err != nil {
			return err
		}
	} else {
		n.Signal(os.Interrupt)
	}
	if err := c.Await(func() error { return Unless(n.HasExited(), "%s has not exited after its drain", n.Name) }); err != nil {
		return err
	}
	c.Workers = slices.DeleteFunc(c.Workers, func(other *Node) bool { return other == n })
	return n.Wipe()
}

// End signals a node and waits for its exit.
func (c *Cluster) End(n *Node, signal os.Signal) error {
	n.Up = false
	n.Signal(signal)
	return c.Await(func() error { return Unless(n.HasExited(), "%s has not exited", n.Name) })
}

// Nodes lists the coordinators and then the workers.
func (c *Cluster) Nodes() []*Node { return slices.Concat(c.Coordinators, c.Workers) }

// Stop kills every process.
func (c *Cluster) Stop() {
	for _, n := range c.Nodes() {
		if n.Process != nil {
			n.Kill()
		}
		n.Kafka.Mend()
		n.Control.Mend()
	}
	if c.SQL != nil {
		c.SQL.Close()
	}
}

// Exec runs statements.
func (c *Cluster) Exec(sql string) error {
	ctx, cancel := context.WithTimeout(c.Ctx, Patience)
	defer cancel()
	_, err := c.SQL.Exec(ctx, sql)
	return err
}

// Status includes each task.
func (c *Cluster) Status() (*pb.GetClusterStatusResponse, error) {
	ctx, cancel := context.WithTimeout(c.Ctx, 10*time.Second)
	defer cancel()
	return c.SQL.Admin().GetClusterStatus(ctx, &pb.GetClusterStatusRequest{Tasks: true})
}

// Whole says what keeps the cluster from having all its nodes at work and all its queries running.
func (c *Cluster) Whole() error {
	status, err := c.Status()
	if err != nil {
		return err
	}
	faults := []error{
		Unless(len(status.Coordinators) == len(c.Coordinators), "there are %d coordinators", len(status.Coordinators)),
		Unless(len(status.Workers) == len(c.Workers), "there are %d workers", len(status.Workers)),
		Unless(len(status.Problems) == 0, "the leader has problems: %q", status.Problems),
	}
	for _, member := range status.Coordinators {
		faults = append(faults, Unless(member.Reachable, "the coordinator at %s is out of reach", member.Address))
	}
	for _, worker := range status.Workers {
		faults = append(faults, Unless(worker.State == pb.WorkerStatus_STATE_LIVE && worker.ActiveTasks > 0,
			"the worker at %s is %s with %d tasks", worker.Address, worker.State, worker.ActiveTasks))
	}
	for _, query := range status.Queries {
		faults = append(faults, Unless(query.State == pb.QueryState_QUERY_STATE_RUNNING, "%s is %s %q", query.Id, query.State, query.Errors))
	}
	return errors.Join(faults...)
}

// Await polls until check has no complaint. It gives up if a process has ended by itself.
func (c *Cluster) Await(check func() error) error { return c.await(check, time.Second) }

// AwaitPromptly is Await for a state that may soon pass. It does not slow down as it waits.
func (c *Cluster) AwaitPromptly(check func() error) error { return c.await(check, 2*pollInterval) }

func (c *Cluster) await(check func() error, longestPause time.Duration) error {
	began := time.Now()
	for err := check(); err != nil; err = check() {
		for _, n := range c.Nodes() {
			if n.Up && n.HasExited() {
				return fmt.Errorf("%s has ended by itself", n.Name)
			}
		}
		if c.Ctx.Err() != nil {
			return c.Ctx.Err()
		}
		if time.Since(began) > Patience {
			return fmt.Errorf("after %s: %w", Patience, err)
		}
		c.Sleep(min(pollInterval+time.Since(began)/20, longestPause))
	}
	return nil
}

// Sleep ends early with the cluster's context.
func (c *Cluster) Sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.Ctx.Done():
	}
}

// Unless returns the formatted error if ok is false.
func Unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
