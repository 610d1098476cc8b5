package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/limits"
)

func split(text string) ([][]pgsql.Token, error) {
	if len(text) > limits.StatementBytes {
		return nil, pgsql.Errorf(pgsql.ProgramLimitExceeded, "the text is longer than the limit of %d bytes", limits.StatementBytes)
	}
	return pgsql.Split(text)
}

// simpleQuery runs a script, and stops at the first statement that fails.
func (c *session) simpleQuery(ctx context.Context, text string) error {
	pieces, err := split(text)
	if err == nil && len(pieces) == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	if len(pieces) == 1 && (pieces[0][0].Is("insert") || pieces[0][0].Is("delete")) {
		// Alone, it can be tried again with typed constants.
		return c.runSimply(ctx, source{text: text, tokens: pieces[0]})
	}
	for err == nil && len(pieces) > 0 {
		// Neighbours go to Execute together, which parses them all first and plans each with the later ones in mind.
		var script []*translation
		for ; len(pieces) > 0 && routeOf(pieces[0]) == toExecute; pieces = pieces[1:] {
			t, err := translate(source{text: text, tokens: pieces[0]})
			if err != nil {
				return err
			}
			script = append(script, t)
		}
		if script != nil {
			err = c.runScript(ctx, script)
		} else {
			err, pieces = c.runSimply(ctx, source{text: text, tokens: pieces[0]}), pieces[1:]
		}
	}
	return err
}

func (c *session) runSimply(ctx context.Context, from source) error {
	s, err := c.prepare(ctx, from)
	if err != nil {
		return err
	}
	r, err := s.run(ctx, nil)
	if err != nil {
		return err
	}
	return c.sendWhole(ctx, r)
}

func (c *session) sendWhole(ctx context.Context, r *result) error {
	defer r.close()
	if r.columns != nil {
		c.sendColumns(r.columns, nil)
	}
	return c.sendResult(ctx, r, nil, 0)
}

// runScript sends each table that a statement gives as a result of its own.
func (c *session) runScript(ctx context.Context, script []*translation) error {
	outcomes, failure := c.execute(ctx, script, nil)
	for i, outcome := range outcomes {
		c.sendMessages(script[i], outcome)
		results := []*result{{tag: script[i].tag(outcome.Records)}}
		if len(outcome.Tables) > 0 {
			results = nil
		}
		for _, table := range outcome.Tables {
			results = append(results, tableResult(table))
		}
		for _, r := range results {
			if err := c.sendWhole(ctx, r); err != nil {
				return err
			}
		}
	}
	return failure
}
