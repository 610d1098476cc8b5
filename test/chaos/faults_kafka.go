package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/test/testbed"
)

const (
	trialBrokers = 3
	// controllerBroker is also the only controller, so Kafka could not get over its hanging.
	controllerBroker = 1
	// quotaBytes a second is a fraction of a worker's traffic with each broker.
	quotaBytes = 4 << 10
)

func (t *trial) admin() *kadm.Client { return kadm.NewClient(t.load.producer) }

// describeKafka asks the controller's broker, which is never out of date for long.
func (t *trial) describeKafka() (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(t.Ctx, 10*time.Second)
	defer cancel()
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, t.load.producer.SeedBrokers()[controllerBroker-1])
}

// everyPartition returns the first complaint of check.
func (t *trial) everyPartition(check func(topic string, p kmsg.MetadataResponseTopicPartition) error) error {
	metadata, err := t.describeKafka()
	if err != nil {
		return err
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if err := check(*topic.Topic, p); err != nil {
				return fmt.Errorf("partition %d of %s: %w", p.Partition, *topic.Topic, err)
			}
		}
	}
	return nil
}

// awaitReplicas returns when every partition has n replicas in sync.
func (t *trial) awaitReplicas(n int) error {
	return t.Await(func() error {
		return t.everyPartition(func(_ string, p kmsg.MetadataResponseTopicPartition) error {
			return testbed.Unless(len(p.ISR) >= n && len(p.ISR) == len(p.Replicas), "of the replicas %v, %v are in sync", p.Replicas, p.ISR)
		})
	})
}

// electPreferred returns when every partition is led by its first replica, so that each broker has work to lose.
func (t *trial) electPreferred() error {
	return t.Await(func() error {
		err := t.everyPartition(func(_ string, p kmsg.MetadataResponseTopicPartition) error {
			return testbed.Unless(p.Leader == p.Replicas[0], "broker %d leads", p.Leader)
		})
		if err != nil {
			_, _ = t.admin().ElectLeaders(t.Ctx, kadm.ElectPreferredReplica, nil) // The next check shows the result.
		}
		return err
	})
}

// comparedWithPlain starts a fault from a healthy Kafka, and notes how much longer than the plain client's Sluice's results were held up.
func comparedWithPlain(harm func(*trial) error) func(*trial) error {
	return func(t *trial) error {
		for _, step := range []func() error{func() error { return t.awaitReplicas(trialBrokers) }, t.electPreferred, t.awaitResults} {
			if err := step(); err != nil {
				return err
			}
		}
		t.sinks.takeDelays()
		if err := harm(t); err != nil {
			return err
		}
		if err := t.awaitResults(); err != nil {
			return err
		}
		slowest, sluice, plain := t.sinks.takeDelays()
		t.note(fmt.Sprintf("%s held up for %s, the plain client for %s", slowest, sluice, plain))
		if t.alone {
			t.report.BehindPlain[t.kind] = max(t.report.BehindPlain[t.kind], (sluice - plain).Seconds())
		}
		return nil
	}
}

// anyBroker picks one from an id on.
func (t *trial) anyBroker(from int32) int32 {
	id := from + t.random.Int32N(trialBrokers-from+1)
	t.note(fmt.Sprint("broker ", id))
	return id
}

// outlast returns once Kafka has dropped a sick broker and the queries have gone on without it.
// Sometimes a worker must also start and restore its state meanwhile.
func (t *trial) outlast(sick int32) error {
	if err := t.Await(func() error {
		return t.everyPartition(func(_ string, p kmsg.MetadataResponseTopicPartition) error {
			return testbed.Unless(p.Leader != sick, "broker %d still leads", sick)
		})
	}); err != nil {
		return err
	}
	defer t.Broker.Avoid(sick)()
	if err := t.awaitResults(); err != nil || *aloneFlag || !t.maybe("and a wiped worker") {
		return err
	}
	t.alone = false
	if err := t.wipeWorker(); err != nil {
		return err
	}
	return t.awaitResults()
}

func (t *trial) hangBroker() error {
	id := t.anyBroker(controllerBroker + 1)
	if err := t.Broker.Signal(id, syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(t.outlast(id), t.Broker.Signal(id, syscall.SIGCONT))
}

// deposeBroker cuts one off from the controller. It loses its partitions, and goes on answering as their leader.
func (t *trial) deposeBroker() error {
	id := t.anyBroker(controllerBroker + 1)
	link := t.Broker.ToController(id)
	link.Cut()
	defer link.Mend()
	return t.outlast(id)
}

func (t *trial) killBroker() error {
	id := t.anyBroker(controllerBroker + 1)
	if err := t.Broker.DoTo(id, "kill"); err != nil {
		return err
	}
	return errors.Join(t.outlast(id), t.Broker.DoTo(id, "start"))
}

// rollBrokers restarts each in good order, once the one before is in sync again.
func (t *trial) rollBrokers() error {
	for id := int32(trialBrokers); id > 0; id-- {
		if err := errors.Join(t.awaitReplicas(trialBrokers), t.Broker.DoTo(id, "restart")); err != nil {
			return err
		}
	}
	return nil
}

// reassign takes some partitions away from their leader, which deletes its copy, and then gives them back to it as a follower.
func (t *trial) reassign() error {
	from := t.anyBroker(1)
	var without, back kadm.AlterPartitionAssignmentsReq
	if err := t.everyPartition(func(topic string, p kmsg.MetadataResponseTopicPartition) error {
		if p.Replicas[0] == from && t.random.IntN(3) == 0 {
			without.Assign(topic, p.Partition, p.Replicas[1:])
			back.Assign(topic, p.Partition, slices.Concat(p.Replicas[1:], p.Replicas[:1]))
		}
		return nil
	}); err != nil {
		return err
	}
	for _, assignment := range []kadm.AlterPartitionAssignmentsReq{without, back} {
		if err := t.Await(func() error {
			responses, err := t.admin().AlterPartitionAssignments(t.Ctx, assignment)
			return errors.Join(err, responses.Error())
		}); err != nil {
			return err
		}
		if err := t.awaitResults(); err != nil {
			return err
		}
	}
	return nil
}

// setQuota limits what a worker may write, read or both, until the queries have gone on under the limit.
func (t *trial) setQuota() error {
	n, choice := t.anyOf(t.Workers), t.random.IntN(3)
	keys := [][]string{{"producer_byte_rate"}, {"consumer_byte_rate"}, {"producer_byte_rate", "consumer_byte_rate"}}[choice]
	t.notes = append(t.notes, keys...)
	alter := func(remove bool) error {
		entry := kadm.AlterClientQuotaEntry{Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &n.Name}}}
		for _, key := range keys {
			entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Value: quotaBytes, Remove: remove})
		}
		return t.Await(func() error {
			altered, err := t.admin().AlterClientQuotas(t.Ctx, []kadm.AlterClientQuotaEntry{entry})
			if err != nil {
				return err
			}
			return altered[0].Err
		})
	}
	if err := errors.Join(t.recover(), alter(false)); err != nil {
		return err
	}
	t.Sleep(t.between(time.Second, 3*time.Second))
	return alter(true)
}

// addPartition grows an input topic, and has the load write to the new partition at once.
func (t *trial) addPartition() error {
	topic := inputTopics[t.random.IntN(len(inputTopics))]
	t.note(topic)
	if err := t.awaitReplicas(trialBrokers); err != nil {
		return err
	}
	count := t.load.partitions[topic]
	if err := t.Await(func() error {
		name := t.load.prefix + topic
		_, _ = t.admin().UpdatePartitions(t.Ctx, int(count.Load())+1, name) // A repeat is refused.
		t.load.producer.ForceMetadataRefresh()
		topics, err := t.admin().ListTopics(t.Ctx, name)
		return errors.Join(err, testbed.Unless(len(topics[name].Partitions) > int(count.Load()), "%s has not grown", name))
	}); err != nil {
		return err
	}
	count.Add(1)
	return nil
}
