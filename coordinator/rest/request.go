package rest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// commandWait is how long a request waits for the command that its commandSequenceNumber names.
const commandWait = 5 * time.Second

// request is the body of /ksql, /query and /ws/query.
type request struct {
	SQL        string   `json:"ksql"`
	Properties settings `json:"streamsProperties"`
	Variables  settings `json:"sessionVariables"`
	After      int64    `json:"commandSequenceNumber"`
}

// settings are properties or variables, whose values clients write as strings, numbers or booleans.
type settings map[string]string

func (s *settings) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		return errors.New("properties and variables must be an object")
	}
	*s = settings{}
	for name, value := range values {
		text := string(value)
		if text != "null" {
			_ = json.Unmarshal(value, &text) // Any value but a string keeps its spelling.
			(*s)[name] = text
		}
	}
	return nil
}

// ReadBody decodes a request that is one JSON value, whatever its Content-Type says.
func ReadBody(w http.ResponseWriter, r *http.Request, into any) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(limits.RequestTime))
	body, err := io.ReadAll(textfile.NewReader(http.MaxBytesReader(w, r.Body, limits.RequestBytes)))
	if errors.As(err, new(*http.MaxBytesError)) {
		return failf(codeTooLarge, "the request is larger than the limit of %d bytes", limits.RequestBytes)
	} else if err != nil {
		return failf(codeBadRequest, "cannot read the request: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return decode(body, into)
}

func decode(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return failf(codeBadRequest, "the field %q cannot be a JSON %s", wrong.Field, wrong.Value)
	} else if ok {
		return failf(codeBadRequest, "the request must be a JSON object")
	} else if err != nil {
		return failf(codeBadRequest, "the request is not valid JSON: %v", err)
	}
	return nil
}

// session checks a request, and waits for the command that it must follow.
func (s *server) session(ctx context.Context, r request, sqlField string) (*pb.Session, error) {
	if r.SQL == "" {
		return nil, failf(codeBadRequest, "the request needs its SQL in the field %q", sqlField)
	}
	for name, value := range r.Properties {
		if err := plan.CheckProperty(name, value); err != nil {
			return nil, failf(codeBadRequest, "%v", err)
		}
	}
	if r.After > 0 {
		ctx, cancel := context.WithTimeout(ctx, commandWait)
		defer cancel()
		_, err := s.admin.ListChanges(ctx, &pb.ListChangesRequest{FromRevision: uint64(r.After)})
		if status.Code(err) == codes.DeadlineExceeded {
			return nil, failf(codeCommandTimeout, "command %d has not run within %s", r.After, commandWait)
		} else if err != nil {
			return nil, err
		}
	}
	return &pb.Session{Properties: r.Properties, Variables: r.Variables}, nil
}
