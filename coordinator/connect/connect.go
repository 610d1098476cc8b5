// Package connect is a client of Kafka Connect's REST API.
//
// Settings go to Connect and are kept nowhere else. Nothing that the package returns, errors
// included, holds the value of a setting that may be secret. Errors carry a gRPC status.
// A Client is safe to share.
package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// timeout is above the 90 s after which Connect gives a request up by itself.
const timeout = 100 * time.Second

// Client talks to one Connect cluster.
type Client struct {
	// base may hold a user and a password; shown does not.
	base, shown string
	http        *http.Client
}

// New checks the URL, which may hold a user and a password for basic authentication. It makes no request.
func New(address string) (*Client, error) {
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the URL of Kafka Connect must be like http://HOST:8083")
	}
	// A redirect would send the settings somewhere else.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &Client{base: u.String(), http: &http.Client{Timeout: timeout, CheckRedirect: stay}}
	u.User = nil
	c.shown = u.String()
	return c, nil
}

// call sends a request and decodes the reply. Both body and reply may be nil.
func (c *Client) call(ctx context.Context, method, path string, body, reply any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(content))
	if err != nil {
		return status.Error(codes.InvalidArgument, "the request to Kafka Connect is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return status.Errorf(codes.Unavailable, "cannot reach Kafka Connect at %s: %v", c.shown, errors.Unwrap(err))
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, limits.ConnectReplyBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := struct{ Message string }{response.Status}
		_ = decoder.Decode(&refusal) // Without a message, the status says it.
		return status.Errorf(codeOf(response.StatusCode, refusal.Message), "Kafka Connect answered: %s", refusal.Message)
	}
	if reply != nil && decoder.Decode(reply) != nil {
		return status.Errorf(codes.FailedPrecondition, "the reply from %s is not one of Kafka Connect, or is larger than %d bytes", c.shown, limits.ConnectReplyBytes)
	}
	return nil
}

func codeOf(httpStatus int, message string) codes.Code {
	switch {
	case httpStatus == http.StatusBadRequest:
		return codes.InvalidArgument
	case httpStatus == http.StatusNotFound:
		return codes.NotFound
	case httpStatus == http.StatusConflict && strings.Contains(message, "already exists"):
		return codes.AlreadyExists
	case httpStatus == http.StatusConflict, httpStatus == http.StatusServiceUnavailable: // It is rebalancing or starting.
		return codes.Unavailable
	default:
		return codes.FailedPrecondition
	}
}
