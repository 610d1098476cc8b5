package node_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
	"github.com/sluice-sql/sluice/standalone"
	"github.com/sluice-sql/sluice/test/sluicetest"
)

type properties = map[string]string

// issueToken is an OAuth server. Kafka's default validator takes tokens that have no signature.
func issueToken(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != "sluice" || secret != kafkatest.Password {
		http.Error(w, "unknown secret "+secret, http.StatusUnauthorized)
		return
	}
	encode, now := base64.RawURLEncoding.EncodeToString, time.Now().Unix()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":3600}`, encode([]byte(`{"alg":"none"}`)),
		encode(fmt.Appendf(nil, `{"sub":"sluice","iat":%d,"exp":%d}`, now-60, now+3600)))
}

// allow grants the ACLs that docs/security.md lists, and no others.
func allow(t *testing.T, names kafka.Names, source, sink string) {
	admin := kafkatest.Admin(t, kafkatest.Brokers(t))
	prefixed := func() *kadm.ACLBuilder { return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternPrefixed) }
	literal := func() *kadm.ACLBuilder { return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral) }
	for _, acl := range []*kadm.ACLBuilder{
		prefixed().Topics(names.Prefix()).Operations(kadm.OpAll),
		prefixed().Groups(names.GroupPrefix()).Operations(kadm.OpRead, kadm.OpDelete),
		prefixed().TransactionalIDs(names.TransactionalPrefix()).Operations(kadm.OpWrite),
		literal().Topics(source).Operations(kadm.OpRead, kadm.OpDescribeConfigs),
		literal().Topics(sink, names.ProcessingLog()).Operations(kadm.OpCreate, kadm.OpWrite, kadm.OpRead, kadm.OpDescribeConfigs),
	} {
		results, err := admin.CreateACLs(t.Context(), acl.Allow("User:sluice").AllowHosts("*"))
		require.NoError(t, err)
		for _, result := range results {
			require.NoError(t, result.Err)
		}
	}
}

func TestAQueryRunsOnASecuredKafkaWithTheDocumentedACLs(t *testing.T) {
	broker := kafkatest.RequireSecured(t)
	issuer := httptest.NewServer(http.HandlerFunc(issueToken))
	t.Cleanup(issuer.Close)
	settings := func(more properties) kafka.Settings {
		all := properties{
			"bootstrap.servers": broker.SASL, "security.protocol": "SASL_SSL",
			"sasl.jaas.config":        fmt.Sprintf(`Module required username="sluice" password=%q;`, kafkatest.Password),
			"ssl.truststore.location": filepath.Join(broker.Stores, "trust.p12"), "ssl.truststore.password": kafkatest.Password,
			"ssl.keystore.password": kafkatest.Password, "sasl.oauthbearer.token.endpoint.url": issuer.URL,
		}
		maps.Copy(all, more)
		return kafka.Settings{Properties: all}
	}
	oauth := func(secret string) properties {
		return properties{"sasl.mechanism": "OAUTHBEARER", "sasl.jaas.config": fmt.Sprintf(`Module required clientId="sluice" clientSecret=%q;`, secret)}
	}
	for name, more := range map[string]properties{
		"mTLS from PKCS12": {"bootstrap.servers": broker.MutualTLS, "security.protocol": "SSL", "ssl.keystore.type": "PKCS12", "ssl.keystore.location": filepath.Join(broker.Stores, "own.p12")},
		"mTLS from JKS": {
			"bootstrap.servers": broker.MutualTLS, "security.protocol": "SSL",
			"ssl.keystore.location": filepath.Join(broker.Stores, "own.jks"), "ssl.truststore.location": filepath.Join(broker.Stores, "trust.jks"),
		},
		"PLAIN":         {"sasl.mechanism": "PLAIN"},
		"SCRAM-SHA-256": {"sasl.mechanism": "SCRAM-SHA-256"},
		"SCRAM-SHA-512": {"sasl.mechanism": "SCRAM-SHA-512"},
		"OAUTHBEARER":   oauth(kafkatest.Password),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			names, source, sink := kafka.Names{ServiceID: kafkatest.Name("acl")}, kafkatest.Name("visits"), kafkatest.Name("counts")
			allow(t, names, source, sink)
			kafkatest.Produce(t, kafkatest.Brokers(t), &kgo.Record{Topic: source, Value: []byte(`{"page":"home"}`)})
			server := sluicetest.Start(t, func(c *standalone.Config) { c.ServiceID, c.Kafka = names.ServiceID, settings(more) })
			c := sluicetest.Connect(t, server.Address)
			sluicetest.Exec(t, c, fmt.Sprintf(`SET 'auto.offset.reset'='earliest';
				CREATE STREAM visits (page STRING) WITH (kafka_topic='%s', format='json');
				CREATE TABLE counts WITH (kafka_topic='%s') AS SELECT page, COUNT(*) n FROM visits GROUP BY page;`, source, sink))
			require.JSONEq(t, `{"N":1}`, string(kafkatest.Consume(t, kafkatest.Brokers(t), sink, 1)[0].Value))
			results := sluicetest.Exec(t, c, "SHOW PROPERTIES; DESCRIBE counts EXTENDED; SHOW TOPICS EXTENDED; DROP TABLE counts;")
			require.NotContains(t, fmt.Sprint(results), kafkatest.Password)
		})
	}
	for want, more := range map[string]properties{
		"failed during authentication": {"sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": `Module required username="sluice" password="hunter2";`},
		"answers 401":                  oauth("hunter2"),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			admin, err := kafka.NewAdmin(settings(more))
			require.NoError(t, err)
			defer admin.Close()
			_, err = admin.Cluster(t.Context())
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "hunter2")
		})
	}
}
