package console

import (
	"net/http"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/plan/syntax"
)

type missedKey struct {
	Tables  string `json:"tables"`
	Key     string `json:"key"`
	Present bool   `json:"present"`
}

// missedKeys is no part of the overview, because it asks the query's workers.
func (s *console) missedKeys(r *http.Request) (any, error) {
	results, err := s.client.NewSession().Exec(r.Context(), "EXPLAIN "+syntax.QuoteName(r.FormValue("query")))
	if err != nil {
		return nil, err
	}
	keys := []missedKey{}
	for _, q := range results[0].GetQueries().GetQueries() {
		for _, missed := range q.MissedKeys {
			keys = append(keys, missedKey{strings.Join(missed.Tables, ", "), display.Printable(strings.Join(missed.Key, ", ")), missed.Present})
		}
	}
	return keys, nil
}
