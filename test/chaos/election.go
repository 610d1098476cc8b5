package main

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice-sql/sluice/test/testbed"
)

// timeElection harms the leader of a whole cluster, and times how long the others take to carry out a statement.
func timeElection(c *testbed.Cluster, harm func(*testbed.Node), streams *catalog) (leader *testbed.Node, took time.Duration, err error) {
	if err := c.Await(func() error {
		status, _ := c.Status()
		for _, member := range status.GetCoordinators() {
			if i := slices.IndexFunc(c.Coordinators, func(n *testbed.Node) bool { return n.Address == member.Address }); member.Leader && i >= 0 {
				leader = c.Coordinators[i]
			}
		}
		return errors.Join(testbed.Unless(leader != nil, "no coordinator leads"), c.Whole())
	}); err != nil {
		return nil, 0, err
	}
	others, err := testbed.Connect(slices.DeleteFunc(slices.Clone(c.Coordinators), func(n *testbed.Node) bool { return n == leader }))
	if err != nil {
		return nil, 0, err
	}
	defer others.Close()
	lost := time.Now()
	harm(leader)
	err = streams.create(c.Ctx, others)
	return leader, time.Since(lost), err
}
