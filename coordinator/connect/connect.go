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
	"github.com/sluice-sql/sluice/internal/base/sleep"
)

const (
	// timeout is above the 90 s after which Connect gives a request up by itself.
	timeout = 100 * time.Second
	// A request that meets a rebalance is repeated for up to rebalanceWait.
	rebalanceWait, rebalancePause = 30 * time.Second, 250 * time.Millisecond
)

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
	giveUp := time.Now().Add(rebalanceWait)
	for {
		httpStatus, err := c.send(ctx, method, path, content, reply)
		// Connect answers 409 to a request that it has not carried out because it is rebalancing.
		rebalancing := httpStatus == http.StatusConflict && status.Code(err) == codes.Unavailable
		if !rebalancing || time.Now().After(giveUp) || sleep.For(ctx, rebalancePause) != nil {
			return err
		}
	}
}

// send makes one attempt. The HTTP status is zero if no answer came.
func (c *Client) send(ctx context.Context, method, path string, content []byte, reply any) (httpStatus int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(content))
	if err != nil {
		return 0, status.Error(codes.InvalidArgument, "the request to Kafka Connect is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return 0, status.Errorf(codes.Unavailable, "cannot reach Kafka Connect at %s: %v", c.shown, errors.Unwrap(err))
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, limits.ConnectReplyBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := struct{ Message string }{response.Status}
		_ = decoder.Decode(&refusal) // Without a message, the status says it.
		return response.StatusCode, status.Errorf(codeOf(response.StatusCode, refusal.Message), "Kafka Connect answered: %s", refusal.Message)
	}
	if reply != nil && decoder.Decode(reply) != nil {
		return response.StatusCode, status.Errorf(codes.FailedPrecondition, "the reply from %s is not one of Kafka Connect, or is larger than %d bytes", c.shown, limits.ConnectReplyBytes)
	}
	return response.StatusCode, nil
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
