package kafka

import (
	"fmt"
	"regexp"
	"strings"
)

// A service id has no dot, so the dot after it in a name ends it: no cluster's
// prefix is the prefix of another's.
var serviceID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckServiceID refuses an id that cannot be part of a topic's name.
func CheckServiceID(id string) error {
	if !serviceID.MatchString(id) {
		return fmt.Errorf("service id %q must be 1 to 64 letters, digits, '_' or '-'", id)
	}
	return nil
}

// Names gives the names of all that one cluster keeps in Kafka.
type Names struct{ ServiceID string }

// Prefix starts the cluster's internal topics and transactional ids, and those of no other cluster.
func (n Names) Prefix() string { return "_sluice-" + n.ServiceID + "." }

// QueryPrefix starts the internal topics of one query.
func (n Names) QueryPrefix(queryUID string) string { return n.Prefix() + queryUID + "." }

// Changelog is the compacted topic of a fragment's state and checkpoints, with one partition
// for each task. Every fragment has one, even without state.
func (n Names) Changelog(queryUID string, fragment uint32) string {
	return fmt.Sprintf("%schangelog-%d", n.QueryPrefix(queryUID), fragment)
}

// Shuffle is the topic of a shuffle, with one partition for each task that reads it.
func (n Names) Shuffle(queryUID string, shuffle uint32) string {
	return fmt.Sprintf("%sshuffle-%d", n.QueryPrefix(queryUID), shuffle)
}

// Progress is the progress topic of a sink. It is named after the sink's first writer, which it may outlive.
func (n Names) Progress(queryUID string) string { return n.Prefix() + "progress-" + queryUID }

func isShuffle(topic string) bool {
	return strings.HasPrefix(topic, "_sluice-") && strings.Contains(topic, ".shuffle-")
}

// GroupPrefix starts the cluster's consumer groups. Another cluster's may start with it too.
func (n Names) GroupPrefix() string { return "_sluice-" + n.ServiceID + "-" }

// Group is the consumer group that mirrors a query's offsets for lag tools.
func (n Names) Group(queryID string) string { return n.GroupPrefix() + queryID }

// TransactionalPrefix starts every transactional id of the cluster.
func (n Names) TransactionalPrefix() string { return n.Prefix() + "txn." }

// TransactionalID names one producer of a worker's incarnation.
func (n Names) TransactionalID(incarnation string, producer int) string {
	return fmt.Sprintf("%s%s.%d", n.TransactionalPrefix(), incarnation, producer)
}

// ProcessingLog is the topic of skipped and failed records, named as ksqlDB names it.
func (n Names) ProcessingLog() string { return n.ServiceID + "ksql_processing_log" }

// DeadLetters is the topic of the records that persistent queries leave out.
func (n Names) DeadLetters() string { return n.Prefix() + "dead-letters" }
