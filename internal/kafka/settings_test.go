package kafka_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/kafka"
)

func TestBadPropertiesAreRefusedByName(t *testing.T) {
	for name, properties := range map[string]map[string]string{
		"security.protocol":   {"security.protocol": "TLS"},
		"compression.type":    {"compression.type": "brotli"},
		"sasl.mechanism":      {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "GSSAPI"},
		"sasl.jaas.config":    {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.jaas.config": `password="secret"`},
		"ssl.truststore.type": {"security.protocol": "SSL", "ssl.truststore.location": "trust", "ssl.truststore.type": "BKS"},
		"token.endpoint.url":  {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"},
	} {
		_, err := kafka.Settings{Brokers: []string{"broker"}, Properties: properties}.Options()
		require.ErrorContains(t, err, name)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestNoServiceOwnsTheNamesOfAnother(t *testing.T) {
	short, long := kafka.Names{ServiceID: "a"}, kafka.Names{ServiceID: "a-txn"}
	for _, name := range []string{long.TransactionalID("x", 0), long.Changelog("q", 0), long.Shuffle("q", 0)} {
		require.True(t, strings.HasPrefix(name, long.Prefix()))
		require.False(t, strings.HasPrefix(name, short.Prefix()))
	}
	require.Error(t, kafka.CheckServiceID("a.txn"))
}
