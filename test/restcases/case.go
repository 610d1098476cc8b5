package restcases

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/plan/syntax"
)

type restCase struct {
	Name                    string
	Statements              []string
	Properties              map[string]any
	Topics                  []testcase.Topic
	Inputs, Outputs         []testcase.Record
	InputConditions         struct{ WaitForActivePushQuery bool }
	TestPullWithProtoFormat bool
	Responses               []response
	ExpectedError           *struct {
		Status int
		// Type and Message are for the reader. Contains must be part of the error's message.
		Type, Message, Contains string
	}
	Comments, Description json.RawMessage
}

func (c *restCase) run(ctx context.Context) (err error) {
	if len(c.Statements) == 0 {
		return errors.New("the case has no statements")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the case has not ended within %s", patience))
	defer cancel()
	s, err := startSandbox(ctx)
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	maps.Copy(s.properties, c.Properties)
	replies, err := c.play(ctx, s)
	if c.ExpectedError != nil {
		return c.checkRefusal(err)
	} else if err != nil {
		return err
	}
	return errors.Join(c.checkResponses(ctx, s, replies), s.checkOutputs(ctx, c.Outputs))
}

// play stops at the first refusal.
func (c *restCase) play(ctx context.Context, s *sandbox) (replies []reply, err error) {
	if err := s.createListed(ctx, c.Topics, c.Statements); err != nil {
		return nil, err
	}
	var selects []string
	for _, text := range c.Statements {
		if pieces := syntax.Split(text).Statements; len(pieces) > 0 && strings.HasPrefix(strings.ToUpper(pieces[0].SourceText()), "SELECT") {
			selects = append(selects, text)
			continue
		}
		entities, err := s.execute(ctx, text)
		if err != nil {
			return nil, err
		}
		for _, entity := range entities {
			replies = append(replies, reply{response: response{Admin: entity}})
		}
	}
	fed := false
	feed := func() error {
		if fed {
			return nil
		}
		fed = true
		return s.feed(ctx, c.Inputs)
	}
	if !c.InputConditions.WaitForActivePushQuery || len(selects) == 0 {
		if err := feed(); err != nil {
			return nil, err
		}
	}
	for _, sql := range selects {
		elements, err := s.query(ctx, sql, feed)
		if err != nil {
			return nil, err
		}
		replies = append(replies, reply{response{Query: elements}, sql})
	}
	for _, sql := range selects {
		if c.TestPullWithProtoFormat {
			elements, err := s.queryProtobuf(ctx, sql)
			if err != nil {
				return nil, err
			}
			replies = append(replies, reply{response{QueryProto: elements}, sql})
		}
	}
	return replies, nil
}

// checkRefusal takes only a user's mistake for one, and no failure of the server.
func (c *restCase) checkRefusal(err error) error {
	want := c.ExpectedError
	switch got, refused := errors.AsType[*refusal](err); {
	case err == nil:
		return errors.New("a statement should have been refused, but all were accepted")
	case !refused || got.status/100 != 4:
		return fmt.Errorf("the case failed in another way than expected: %w", err)
	case want.Status != 0 && want.Status != got.status:
		return fmt.Errorf("the status should be %d: %w", want.Status, err)
	case !strings.Contains(got.Message, want.Contains):
		return fmt.Errorf("the error should contain %q: %w", want.Contains, err)
	default:
		return nil
	}
}
