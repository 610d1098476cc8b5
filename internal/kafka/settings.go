// Package kafka is the only place that configures Kafka clients. It builds franz-go
// clients for the record path and confluent-kafka-go's for administration from one
// Settings, and names what a cluster keeps in Kafka.
package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Settings say how to reach a Kafka cluster. They may hold secrets: log only Address.
type Settings struct {
	Brokers []string
	// Properties are those of Kafka's Java clients, such as security.protocol. Unknown ones are ignored.
	Properties map[string]string
}

// Address lists the brokers, for messages and for bootstrap.servers.
func (s Settings) Address() string {
	return cmp.Or(strings.Join(s.Brokers, ","), s.Properties["bootstrap.servers"])
}

func (s Settings) clientID() string { return cmp.Or(s.Properties["client.id"], "sluice") }

// Security is the part of the properties that both kinds of client need, checked.
type Security struct {
	TLS bool
	// CA, Certificate and Key are PEM text. An empty CA means the system's.
	CA, Certificate, Key string
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or empty without SASL.
	Mechanism, Username, Password string
}

var jaasOption = regexp.MustCompile(`\b(username|password)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;]+))`)

// Security reads the properties for TLS and SASL.
func (s Settings) Security() (Security, error) {
	var security Security
	protocol := strings.ToUpper(cmp.Or(s.Properties["security.protocol"], "PLAINTEXT"))
	switch protocol {
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
	default:
		return security, fmt.Errorf("security.protocol is %q: expected PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", protocol)
	}
	if security.TLS = strings.HasSuffix(protocol, "SSL"); security.TLS {
		trusted, err := s.pemStore("ssl.truststore")
		if err != nil {
			return security, err
		}
		own, err := s.pemStore("ssl.keystore")
		if err != nil {
			return security, err
		}
		security.CA = cmp.Or(s.Properties["ssl.truststore.certificates"], trusted)
		security.Certificate = cmp.Or(s.Properties["ssl.keystore.certificate.chain"], own)
		security.Key = cmp.Or(s.Properties["ssl.keystore.key"], own)
	}
	if !strings.HasPrefix(protocol, "SASL") {
		return security, nil
	}
	security.Mechanism = strings.ToUpper(s.Properties["sasl.mechanism"])
	unescape := strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	for _, match := range jaasOption.FindAllStringSubmatch(s.Properties["sasl.jaas.config"], -1) {
		value := unescape.Replace(match[2]) + match[3] + match[4]
		if match[1] == "username" {
			security.Username = value
		} else {
			security.Password = value
		}
	}
	if security.mechanism() == nil {
		return security, fmt.Errorf("sasl.mechanism is %q: expected PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", security.Mechanism)
	}
	if security.Username == "" {
		return security, errors.New("sasl.jaas.config has no username")
	}
	return security, nil
}

func (s Settings) pemStore(store string) (string, error) {
	path := s.Properties[store+".location"]
	if path == "" {
		return "", nil
	}
	if !strings.EqualFold(s.Properties[store+".type"], "PEM") {
		return "", fmt.Errorf("%s.type must be PEM: convert %s with openssl or keytool", store, path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s.location: %w", store, err)
	}
	return string(text), nil
}

func (s Security) mechanism() sasl.Mechanism {
	switch s.Mechanism {
	case "PLAIN":
		return plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism()
	case "SCRAM-SHA-256":
		return scram.Auth{User: s.Username, Pass: s.Password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: s.Username, Pass: s.Password}.AsSha512Mechanism()
	default:
		return nil
	}
}

func (s Security) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(s.CA)) {
			return nil, errors.New("the Kafka trust store holds no PEM certificate")
		}
	}
	if s.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(s.Certificate), []byte(s.Key))
		if err != nil {
			return nil, fmt.Errorf("the Kafka key store: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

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
	security, err := s.Security()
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
	if security.TLS {
		config, err := security.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if mechanism := security.mechanism(); mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

// NewClient returns a franz-go client with these settings and any further options.
func (s Settings) NewClient(more ...kgo.Opt) (*kgo.Client, error) {
	options, err := s.Options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(options, more...)...)
}
