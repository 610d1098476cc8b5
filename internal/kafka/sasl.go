package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// saslSettings have either a username and a password or, for OAUTHBEARER, tokens.
type saslSettings struct {
	name               string
	mechanism          sasl.Mechanism
	username, password string
	tokens             oauth2.TokenSource
	extensions         map[string]string
}

var (
	jaasOption   = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;]+))`)
	jaasUnescape = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

func readSASL(properties map[string]string) (*saslSettings, error) {
	jaas := map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(properties["sasl.jaas.config"], -1) {
		jaas[match[1]] = jaasUnescape.Replace(match[2]) + match[3] + match[4]
	}
	s := &saslSettings{name: strings.ToUpper(properties["sasl.mechanism"]), username: jaas["username"], password: jaas["password"]}
	switch s.name {
	case "PLAIN":
		s.mechanism = plain.Auth{User: s.username, Pass: s.password}.AsMechanism()
	case "SCRAM-SHA-256":
		s.mechanism = scram.Auth{User: s.username, Pass: s.password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		s.mechanism = scram.Auth{User: s.username, Pass: s.password}.AsSha512Mechanism()
	case "OAUTHBEARER":
		return s, s.useOAuth(properties, jaas)
	default:
		return nil, fmt.Errorf("sasl.mechanism is %q: expected PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", s.name)
	}
	if s.username == "" || s.password == "" {
		return nil, errors.New("sasl.jaas.config needs a username and a password")
	}
	return s, nil
}

// useOAuth sets up the client credentials grant. Kafka 4.1 moved its settings out of the JAAS line.
func (s *saslSettings) useOAuth(properties, jaas map[string]string) error {
	grant := clientcredentials.Config{
		TokenURL:     properties["sasl.oauthbearer.token.endpoint.url"],
		ClientID:     cmp.Or(properties["sasl.oauthbearer.client.credentials.client.id"], jaas["clientId"]),
		ClientSecret: cmp.Or(properties["sasl.oauthbearer.client.credentials.client.secret"], jaas["clientSecret"]),
		Scopes:       strings.Fields(cmp.Or(properties["sasl.oauthbearer.scope"], jaas["scope"])),
	}
	if u, err := url.Parse(grant.TokenURL); err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("sasl.oauthbearer.token.endpoint.url must be an https or http URL")
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return errors.New("sasl.jaas.config needs a clientId and a clientSecret")
	}
	trust, err := readTLS(jaas)
	if err != nil {
		return fmt.Errorf("sasl.jaas.config: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if transport.TLSClientConfig, err = trust.config(); err != nil {
		return fmt.Errorf("sasl.jaas.config: %w", err)
	}
	s.tokens = grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: transport, Timeout: adminTimeout}))
	s.username, s.extensions = grant.ClientID, map[string]string{}
	for option, value := range jaas {
		if name, ok := strings.CutPrefix(option, "extension_"); ok {
			s.extensions[name] = value
		}
	}
	s.mechanism = oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := s.token()
		if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: s.extensions}, nil
	})
	return nil
}

// token leaves the endpoint's own words out of an error, since they may repeat the request.
func (s *saslSettings) token() (*oauth2.Token, error) {
	token, err := s.tokens.Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("the OAuth token endpoint answers %s", refusal.Response.Status)
	}
	return token, err
}
