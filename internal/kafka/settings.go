// Package kafka is the only place that configures Kafka clients. It builds franz-go
// clients for the record path and confluent-kafka-go's for administration from one
// Settings, and names what a cluster keeps in Kafka.
package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Settings say how to reach a Kafka cluster. They may hold secrets, so they print as their Address.
type Settings struct {
	Brokers []string
	// Properties are those of Kafka's Java clients, such as security.protocol. Unknown ones are ignored.
	Properties map[string]string
	// discovered has more addresses to start from: see Fetcher.Settings.
	discovered []string
}

// Address lists the brokers, for messages and for bootstrap.servers.
func (s Settings) Address() string {
	return cmp.Or(strings.Join(s.Brokers, ","), s.Properties["bootstrap.servers"])
}

func (s Settings) String() string { return s.Address() }

func (s Settings) seeds() []string {
	return append(strings.Split(strings.ReplaceAll(s.Address(), " ", ""), ","), s.discovered...)
}

func (s Settings) clientID() string { return cmp.Or(s.Properties["client.id"], "sluice") }

func (s Settings) rack() string { return s.Properties["client.rack"] }

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "zstd": kgo.ZstdCompression(),
}

// Compressor compresses record batches. It is safe to share.
type Compressor = kgo.Compressor

// Compressor returns the one that compression.type names: by default lz4, and nil for none.
func (s Settings) Compressor() (Compressor, error) {
	name := strings.ToLower(cmp.Or(s.Properties["compression.type"], "lz4"))
	if name == "lz4" {
		return lz4Compressor{}, nil
	}
	codec, known := codecs[name]
	if !known {
		return nil, fmt.Errorf("compression.type is %q: expected none, gzip, snappy, lz4 or zstd", name)
	}
	return kgo.DefaultCompressor(codec)
}

// Options returns what every franz-go client needs.
func (s Settings) Options() ([]kgo.Opt, error) {
	if s.Address() == "" {
		return nil, errors.New("no Kafka broker is given")
	}
	security, err := s.security()
	if err != nil {
		return nil, err
	}
	compressor, err := s.Compressor()
	if err != nil {
		return nil, err
	}
	secure, err := security.options()
	return append(secure,
		kgo.SeedBrokers(s.seeds()...),
		kgo.ClientID(s.clientID()),
		kgo.Rack(s.rack()),
		// Without this, a client that has no compressor would use snappy.
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.WithCompressor(compressor),
		kgo.DisableClientMetrics(),
	), err
}
