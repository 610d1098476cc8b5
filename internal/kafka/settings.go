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
}

// Address lists the brokers, for messages and for bootstrap.servers.
func (s Settings) Address() string {
	return cmp.Or(strings.Join(s.Brokers, ","), s.Properties["bootstrap.servers"])
}

func (s Settings) String() string { return s.Address() }

func (s Settings) clientID() string { return cmp.Or(s.Properties["client.id"], "sluice") }

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Options returns what every franz-go client needs. Records are compressed with lz4
// unless compression.type says otherwise.
func (s Settings) Options() ([]kgo.Opt, error) {
	if s.Address() == "" {
		return nil, errors.New("no Kafka broker is given")
	}
	security, err := s.security()
	if err != nil {
		return nil, err
	}
	compression := strings.ToLower(cmp.Or(s.Properties["compression.type"], "lz4"))
	codec, known := codecs[compression]
	if !known {
		return nil, fmt.Errorf("compression.type is %q: expected none, gzip, snappy, lz4 or zstd", compression)
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(strings.ReplaceAll(s.Address(), " ", ""), ",")...),
		kgo.ClientID(s.clientID()),
		kgo.Rack(s.Properties["client.rack"]),
		kgo.ProducerBatchCompression(codec),
		kgo.DisableClientMetrics(),
	}
	if compression == "lz4" {
		options = append(options, kgo.WithCompressor(lz4Compressor{}))
	}
	secure, err := security.options()
	return append(options, secure...), err
}

// NewClient returns a franz-go client with these settings and any further options.
func (s Settings) NewClient(more ...kgo.Opt) (*kgo.Client, error) {
	options, err := s.Options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(options, more...)...)
}
