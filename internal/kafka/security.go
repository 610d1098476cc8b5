package kafka

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	confluent "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kgo"
)

// security is the part of the properties that both kinds of client need, checked.
type security struct {
	protocol string
	// Each is nil if the protocol does without it.
	tls  *tlsSettings
	sasl *saslSettings
}

func (s Settings) security() (c security, err error) {
	switch c.protocol = strings.ToUpper(cmp.Or(s.Properties["security.protocol"], "PLAINTEXT")); c.protocol {
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
	default:
		return c, fmt.Errorf("security.protocol is %q: expected PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", c.protocol)
	}
	if strings.HasSuffix(c.protocol, "SSL") {
		c.tls, err = readTLS(s.Properties)
	}
	if strings.HasPrefix(c.protocol, "SASL") && err == nil {
		c.sasl, err = readSASL(s.Properties)
	}
	return c, err
}

// options are for franz-go.
func (c security) options() (options []kgo.Opt, err error) {
	if c.tls != nil {
		config, err := c.tls.config()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if c.sasl != nil {
		options = append(options, kgo.SASL(c.sasl.mechanism))
	}
	return options, nil
}

// configure is for librdkafka.
func (c security) configure(config confluent.ConfigMap) {
	set := func(name, value string) {
		if value != "" {
			config[name] = value
		}
	}
	set("security.protocol", c.protocol)
	if c.tls != nil {
		set("ssl.ca.pem", c.tls.ca)
		set("ssl.certificate.pem", c.tls.certificate)
		set("ssl.key.pem", c.tls.key)
		if c.tls.anyHost {
			set("ssl.endpoint.identification.algorithm", "none")
		}
	}
	if c.sasl != nil {
		set("sasl.mechanism", c.sasl.name)
		set("sasl.username", c.sasl.username)
		set("sasl.password", c.sasl.password)
	}
}

// undatedTokenLife is how long librdkafka keeps a token that does not say when it expires.
const undatedTokenLife = time.Hour

// renewToken answers librdkafka's request for an OAuth token. After a failure it asks again.
func (a *Admin) renewToken(settings *saslSettings) {
	token, err := settings.token()
	a.inUse.RLock()
	defer a.inUse.RUnlock()
	if a.producer.IsClosed() {
		return
	}
	if err == nil {
		err = a.producer.SetOAuthBearerToken(confluent.OAuthBearerToken{
			TokenValue: token.AccessToken, Expiration: cmp.Or(token.Expiry, time.Now().Add(undatedTokenLife)),
			Principal: settings.username, Extensions: settings.extensions,
		})
	}
	if err != nil {
		_ = a.producer.SetOAuthBearerTokenFailure(err.Error())
	}
}
