// Package kafkatest gives tests a broker: the real one named by
// SLUICE_TEST_KAFKA, or else an embedded one. A real broker is shared between
// tests, so take every topic and group name from Name.
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	brokerVariable = "SLUICE_TEST_KAFKA"
	timeout        = time.Minute
)

// Brokers returns bootstrap addresses. Without a real broker, each call starts
// an embedded one that stops when the test ends.
func Brokers(t testing.TB) []string {
	t.Helper()
	if addrs := os.Getenv(brokerVariable); addrs != "" {
		return strings.Split(addrs, ",")
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1))
	if err != nil {
		t.Fatalf("start embedded broker: %v", err)
	}
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()
}

// RequireReal skips the test unless it runs against Apache Kafka.
func RequireReal(t testing.TB) {
	t.Helper()
	if os.Getenv(brokerVariable) == "" {
		t.Skip("needs Apache Kafka: run make test-kafka")
	}
}

// Password is that of the user sluice on a Secured broker, and of its stores.
const Password = "test-password"

// Secured describes the real broker's listeners that have TLS and ACLs. Whoever passes them is the user sluice.
type Secured struct {
	MutualTLS, SASL string
	// Stores is the folder of own.p12, own.jks, trust.p12 and trust.jks.
	Stores string
}

// RequireSecured skips the test unless the real broker has those listeners.
func RequireSecured(t testing.TB) Secured {
	t.Helper()
	fields := strings.SplitN(os.Getenv(brokerVariable+"_SECURED"), ",", 3)
	if len(fields) < 3 {
		t.Skip("needs Apache Kafka with TLS: run make test-kafka")
	}
	return Secured{fields[0], fields[1], fields[2]}
}

// Name returns prefix with a random suffix.
func Name(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:10])
}

// Produce writes records and waits for the broker to acknowledge them. A
// missing topic is created with one partition.
func Produce(t testing.TB, brokers []string, records ...*kgo.Record) {
	t.Helper()
	client := connect(t, brokers, kgo.AllowAutoTopicCreation())
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		t.Fatalf("produce: %v", err)
	}
}

// Consume reads committed records from the start of topic until it has at least n.
func Consume(t testing.TB, brokers []string, topic string, n int) []*kgo.Record {
	t.Helper()
	client := connect(t, brokers, kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	var records []*kgo.Record
	for len(records) < n {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("read %d of %d records from %s: %v", len(records), n, topic, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func connect(t testing.TB, brokers []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(brokers...))...)
	if err != nil {
		t.Fatalf("connect to %v: %v", brokers, err)
	}
	return client
}

// Admin returns a client that is closed when the test ends.
func Admin(t testing.TB, brokers []string) *kadm.Client {
	t.Helper()
	client := connect(t, brokers, kgo.MetadataMinAge(10*time.Millisecond))
	t.Cleanup(client.Close)
	return kadm.NewClient(client)
}
