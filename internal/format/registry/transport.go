package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

const (
	// requestTimeout bounds one request to one URL.
	requestTimeout = 5 * time.Second
	mediaType      = "application/vnd.schemaregistry.v1+json"
)

// Auth holds the credentials for a registry. The zero value sends none.
type Auth struct {
	// User and Password are for HTTP basic authentication.
	User, Password string
	// TokenFile holds a bearer token. It is read for each request, so another program can renew it.
	TokenFile string
	// CAFile is a PEM file that replaces the system's roots. CertFile and KeyFile identify the client.
	CAFile, CertFile, KeyFile string
}

// transport sends each request to the first of a registry's servers that answers it.
type transport struct {
	urls []string
	auth Auth
	http *http.Client
	// preferred is the index of the URL to try first.
	preferred atomic.Int64
}

func newTransport(urls string, auth Auth) (*transport, error) {
	t := &transport{auth: auth}
	for address := range strings.SplitSeq(urls, ",") {
		// The parser's error is left out because it would repeat a password.
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, errors.New("the schema registry's URL must look like http://host:8081 or https://host")
		}
		if u.User != nil && t.auth.User == "" {
			t.auth.User = u.User.Username()
			t.auth.Password, _ = u.User.Password()
		}
		u.User = nil
		t.urls = append(t.urls, strings.TrimRight(u.String(), "/"))
	}
	if t.auth.User != "" && auth.TokenFile != "" {
		return nil, errors.New("the schema registry takes a user or a token, not both")
	}
	config, err := auth.tlsConfig()
	if err == nil {
		err = auth.sign(&http.Request{Header: http.Header{}}) // A missing token file should show at the start.
	}
	if err != nil {
		return nil, fmt.Errorf("schema registry settings: %w", err)
	}
	t.http = &http.Client{Timeout: requestTimeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute,
	}}
	return t, nil
}

func (a Auth) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if a.CAFile != "" {
		pem, err := os.ReadFile(a.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", a.CAFile)
		}
	}
	if a.CertFile != "" || a.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (a Auth) sign(request *http.Request) error {
	switch {
	case a.TokenFile != "":
		token, err := os.ReadFile(a.TokenFile)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	case a.User != "":
		request.SetBasicAuth(a.User, a.Password)
	}
	return nil
}

// call sends body, which may be nil, and decodes the answer into reply. Every request can safely be repeated.
func (t *transport) call(ctx context.Context, method, path string, body, reply any) (err error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // It holds only texts and numbers.
	}
	first := int(t.preferred.Load())
	for i := range t.urls {
		at := (first + i) % len(t.urls)
		if err = t.send(ctx, method, t.urls[at]+path, content, reply); !errors.Is(err, ErrUnavailable) {
			break
		}
		t.avoid(at)
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

// avoid makes later requests start after the URL with the index, if they now start with it.
func (t *transport) avoid(index int) {
	t.preferred.CompareAndSwap(int64(index), int64((index+1)%len(t.urls)))
}

func (t *transport) send(ctx context.Context, method, address string, content []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content))
	if err == nil {
		err = t.auth.sign(request)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	request.Header.Set("Content-Type", mediaType)
	// Without this, Confluent's registry leaves out the fields that older clients do not know.
	request.Header.Set("Confluent-Accept-Unknown-Properties", "true")
	response, err := t.http.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, limits.RegistryReplyBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		var refusal apiError
		_ = decoder.Decode(&refusal) // Without a code, it is no verdict.
		return refusal.classify(response.Status)
	}
	if err := decoder.Decode(reply); err != nil {
		return fmt.Errorf("%w: its reply is not JSON of at most %d bytes: %w", ErrUnavailable, limits.RegistryReplyBytes, err)
	}
	return nil
}

// classify counts only the registry's own verdicts as answers: a proxy's 404 or a
// refused password says nothing about a schema, and must not make a record bad.
func (e apiError) classify(status string) error {
	switch {
	case e.Code/100 == http.StatusNotFound:
		return ErrNotFound
	case e.Code == http.StatusConflict || e.Code/100 == http.StatusConflict:
		return fmt.Errorf("%w: %s", ErrIncompatible, e.Message)
	case e.Code == codeInvalidSchema:
		return fmt.Errorf("%w: %s", ErrInvalid, e.Message)
	}
	return fmt.Errorf("%w: it answered %s", ErrUnavailable, strings.TrimSpace(status+" "+e.Message))
}
