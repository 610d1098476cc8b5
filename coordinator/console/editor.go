package console

import (
	"encoding/json"
	"net/http"

	"github.com/sluice-sql/sluice/coordinator/rest"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/plan/complete"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// about is what stays the same while a page is open.
type about struct {
	Version       string   `json:"version"`
	ServiceID     string   `json:"serviceId"`
	User          string   `json:"user"`
	Role          string   `json:"role"`
	Keywords      []string `json:"keywords"`
	SecretPattern string   `json:"secretPattern"`
	ResultBytes   int      `json:"resultBytes"`
	RequestBytes  int      `json:"requestBytes"`
}

func (s *console) about(r *http.Request) (any, error) {
	info, err := s.client.Admin().GetServerInfo(r.Context(), &pb.GetServerInfoRequest{})
	if err != nil {
		return nil, err
	}
	return about{
		Version: info.Version, ServiceID: info.ServiceId, User: info.User, Role: info.Role,
		Keywords: syntax.Keywords(), SecretPattern: syntax.SecretPattern, ResultBytes: limits.ConsoleResultBytes, RequestBytes: limits.RequestBytes,
	}, nil
}

type completions struct {
	// Prefix is the text before the cursor that a word replaces.
	Prefix string   `json:"prefix"`
	Words  []string `json:"words,omitempty"`
}

// complete takes the editor's text on either side of the cursor, and looks only at the statement that is there.
func (s *console) complete(w http.ResponseWriter, r *http.Request) error {
	var request struct{ Before, After string }
	if err := rest.ReadBody(w, r, &request); err != nil {
		return err
	}
	var before, after string
	if script := syntax.Split(request.Before); !script.Complete() {
		before = request.Before[script.Statements[len(script.Statements)-1].Start:]
		statement := syntax.Split(before + request.After).Statements[0]
		after = request.After[:max(0, statement.End-len(before))]
	}
	// Without an answer, keywords can still be completed.
	results, _ := s.client.NewSession().Exec(r.Context(), complete.Statements)
	prefix, words := complete.New(results).Complete(before, after)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(completions{prefix, words})
	return nil
}
