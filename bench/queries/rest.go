package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/go-faster/jx"
)

// rest speaks HTTP/1.1, with a connection for each call in progress.
type rest struct {
	url    string
	client *http.Client
}

func newREST(url string) rest {
	return rest{url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}}
}

func (rest) String() string { return "REST" }

// post returns the lines of the answer, which must be read.
func (r rest) post(ctx context.Context, path string, body io.Reader) (iter.Seq2[[]byte, error], error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/vnd.ksqlapi.delimited.v1")
	response, err := r.client.Do(request) //nolint:bodyclose // Reading the lines closes it.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s", response.Status, text)
	}
	return func(yield func([]byte, error) bool) {
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		for lines.Scan() {
			if !yield(lines.Bytes(), nil) {
				return
			}
		}
		if lines.Err() != nil {
			yield(nil, lines.Err())
		}
	}, nil
}

// query reads each row as an event, which an account's columns fit too.
func (r rest) query(ctx context.Context, sql string) (iter.Seq2[event, error], error) {
	lines, err := r.post(ctx, "/query-stream", strings.NewReader(fmt.Sprintf(`{"sql":%q}`, sql)))
	return func(yield func(event, error) bool) {
		var d jx.Decoder
		for line, err := range lines {
			if bytes.HasPrefix(line, []byte(`{"queryId"`)) {
				continue
			}
			var e event
			if d.ResetBytes(line); err == nil && e.decode(&d) != nil {
				err = fmt.Errorf("not a row: %s", line)
			}
			if !yield(e, err) {
				return
			}
		}
	}, err
}

func (e *event) decode(d *jx.Decoder) error {
	column := 0
	return d.Arr(func(d *jx.Decoder) (err error) {
		switch column++; column {
		case 1:
			e.ID, err = d.Int64()
		case 2:
			e.Name, err = d.Str()
		case 3:
			e.Amount, err = d.Float64()
		default:
			e.Sent, err = d.Int64()
		}
		return err
	})
}

// count reads to the end, which keeps the connection for the next call.
func (r rest) count(ctx context.Context, sql string) (n int, last event, err error) {
	rows, err := r.query(ctx, sql)
	if err != nil {
		return 0, last, err
	}
	for last, err = range rows {
		if n++; err != nil {
			break
		}
	}
	return n, last, err
}

func (r rest) lookUp(ctx context.Context, id int64) error {
	n, found, err := r.count(ctx, fmt.Sprintf("SELECT * FROM accounts WHERE id = %d;", id))
	if err == nil && (n != 1 || found.ID != id) {
		return fmt.Errorf("account %d was not found", id)
	}
	return err
}

func (r rest) scan(ctx context.Context) (int, error) {
	n, _, err := r.count(ctx, "SELECT * FROM accounts;")
	return n, err
}

func (r rest) follow(ctx context.Context, id int64) (iter.Seq2[int64, error], error) {
	rows, err := r.query(ctx, fmt.Sprintf("SELECT * FROM ticks WHERE id = %d EMIT CHANGES;", id))
	return func(yield func(int64, error) bool) {
		for tick, err := range rows {
			if !yield(tick.Sent, err) {
				return
			}
		}
	}, err
}

func (r rest) insert(ctx context.Context, stream string, rows iter.Seq[event]) (written int, err error) {
	body, pipe := io.Pipe()
	defer body.Close()
	go func() {
		out := bufio.NewWriterSize(pipe, 64<<10)
		fmt.Fprintf(out, "{\"target\":%q}\n", stream)
		for e := range rows {
			if _, err := fmt.Fprintf(out, "{\"ID\":%d,\"NAME\":%q,\"AMOUNT\":%g,\"SENT\":%d}\n", e.ID, e.Name, e.Amount, e.Sent); err != nil {
				break
			}
		}
		pipe.CloseWithError(out.Flush())
	}()
	acknowledgements, err := r.post(ctx, "/inserts-stream", body)
	if err != nil {
		return 0, err
	}
	for line, err := range acknowledgements {
		if err != nil {
			return written, err
		}
		if !bytes.HasPrefix(line, []byte(`{"status":"ok"`)) {
			return written, fmt.Errorf("not an acknowledgement: %s", line)
		}
		written++
	}
	return written, nil
}
