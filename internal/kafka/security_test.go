package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/node/certs"
)

type properties = map[string]string

func TestBothClientsPassMutualTLSAndSASL(t *testing.T) {
	dir := t.TempDir()
	files, err := certs.Create(dir, nil)
	require.NoError(t, err)
	pair, err := tls.LoadX509KeyPair(files.Certificate, files.Key)
	require.NoError(t, err)
	roots, err := certs.ReadRoots(files.CA)
	require.NoError(t, err)
	const password = `a "b"; username=c`
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", password),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}))
	require.NoError(t, err)
	defer broker.Close()

	bundle, err := pkcs12.Modern.Encode(pair.PrivateKey, pair.Leaf, []*x509.Certificate{}, "store secret")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "own.jks"), bundle, 0o600))
	encrypted, err := pkcs8.MarshalPrivateKey(pair.PrivateKey, []byte("key secret"), nil)
	require.NoError(t, err)
	oneLine := func(kind string, der []byte) string {
		return strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", " ")
	}
	settings := func(more properties) kafka.Settings {
		all := properties{
			"security.protocol": "sasl_ssl", "sasl.mechanism": "PLAIN", "ssl.truststore.type": "PEM", "ssl.truststore.location": files.CA,
			"sasl.jaas.config":      `org.apache.kafka.common.security.plain.PlainLoginModule required username='app' password="a \"b\"; username=c";`,
			"ssl.keystore.location": filepath.Join(dir, "own.jks"), "ssl.keystore.password": "store secret",
		}
		maps.Copy(all, more)
		return kafka.Settings{Brokers: broker.ListenAddrs(), Properties: all}
	}
	ping := func(s kafka.Settings) error {
		client, err := s.NewClient()
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Ping(t.Context())
	}
	for _, more := range []properties{nil, {"ssl.endpoint.identification.algorithm": ""}, {
		"ssl.keystore.certificate.chain": oneLine("CERTIFICATE", pair.Leaf.Raw),
		"ssl.keystore.key":               oneLine("ENCRYPTED PRIVATE KEY", encrypted), "ssl.key.password": "key secret",
	}} {
		require.NoError(t, ping(settings(more)))
		admin, err := kafka.NewAdmin(settings(more))
		require.NoError(t, err)
		_, err = admin.Cluster(t.Context())
		admin.Close()
		require.NoError(t, err)
	}

	for want, more := range map[string]properties{
		"check its type and passwords": {"ssl.keystore.password": "wrong secret"},
		"unknown authority":            {"ssl.truststore.location": "", "ssl.endpoint.identification.algorithm": ""},
	} {
		err := ping(settings(more))
		require.ErrorContains(t, err, want)
		require.NotContains(t, fmt.Sprintf("%v %+v", err, settings(more)), "secret")
	}
}
