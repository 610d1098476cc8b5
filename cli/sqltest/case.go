package sqltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// exactDecimals is a property of the runner: false compares decimals by value alone.
const exactDecimals = "use.exact.numeric.comparison"

type jsonCase struct {
	Name              string
	Statements        []string
	Properties        map[string]any
	Topics            []testcase.Topic
	Inputs, Outputs   []testcase.Record
	Post              postConditions
	ExpectedException *struct {
		// When is "statement" or "running". Hint and Type are for the reader; Message must be part of the error.
		When, Hint, Type, Message string
	}
	// Format lists formats. The case runs once for each, which stands wherever it says {FORMAT}.
	Format []string
	// Enabled leaves the case out if it is false.
	Enabled *bool
	// These have no effect. Versions are ksqlDB's.
	Comment, Comments, Description, Versions json.RawMessage
}

func loadJSON(text string) ([]testCase, error) {
	parsed, err := testcase.Parse[jsonCase](text)
	var cases []testCase
	for _, p := range parsed {
		switch c := p.Case; {
		case p.Err != nil:
			cases = append(cases, testCase{c.Name, func(context.Context, *engine) error { return p.Err }, true})
		case c.Enabled != nil && !*c.Enabled:
		case len(c.Format) == 0:
			cases = append(cases, testCase{c.Name, c.run, c.asserts()})
		default:
			for _, format := range c.Format {
				cases = append(cases, testCase{c.Name + " - " + format, c.inFormat(format).run, c.asserts()})
			}
		}
	}
	return cases, err
}

// asserts counts a case without outputs, which expects that nothing is written, only if something could be.
func (c *jsonCase) asserts() bool {
	if len(c.Outputs) > 0 || len(c.Post.Sources) > 0 || len(c.Post.Topics) > 0 || c.ExpectedException != nil {
		return true
	}
	hasQuery, hasRows := false, len(c.Inputs) > 0
	for _, text := range c.Statements {
		for _, piece := range syntax.Split(text).Statements {
			hasQuery, hasRows = hasQuery || piece.HasWord("SELECT"), hasRows || piece.HasWord("VALUES")
		}
	}
	return hasQuery && hasRows
}

func (c *jsonCase) inFormat(format string) *jsonCase {
	fill := strings.NewReplacer("{FORMAT}", format).Replace
	filled := *c
	filled.Statements, filled.Topics = slices.Clone(c.Statements), slices.Clone(c.Topics)
	for i, text := range c.Statements {
		filled.Statements[i] = fill(text)
	}
	for i, t := range c.Topics {
		filled.Topics[i].KeyFormat, filled.Topics[i].ValueFormat = fill(t.KeyFormat), fill(t.ValueFormat)
	}
	return &filled
}

func (c *jsonCase) run(ctx context.Context, e *engine) error {
	if len(c.Statements) == 0 {
		return errors.New("the case has no statements")
	}
	if want := c.ExpectedException; want != nil && !slices.Contains([]string{"", "statement", "running"}, want.When) {
		return fmt.Errorf(`expectedException.when is "statement" or "running", not %q`, want.When)
	}
	if err := c.setUp(ctx, e); err != nil {
		return err
	}
	var err error
	for i, text := range c.Statements {
		if err = e.executeText(ctx, text); err != nil && i < len(c.Statements)-1 {
			return describeError(err)
		}
	}
	if err == nil && (c.ExpectedException == nil || c.ExpectedException.When == "running") {
		err = c.feed(ctx, e)
	}
	if c.ExpectedException != nil {
		return c.checkException(err)
	}
	if err != nil {
		return describeError(err)
	}
	return errors.Join(c.checkOutputs(ctx, e), c.Post.check(ctx, e))
}

func (c *jsonCase) setUp(ctx context.Context, e *engine) error {
	e.replay = true
	for _, name := range slices.Sorted(maps.Keys(c.Properties)) {
		if name == exactDecimals {
			continue
		}
		set := fmt.Sprintf("SET %s = %s;", syntax.QuoteString(name), syntax.QuoteString(fmt.Sprint(c.Properties[name])))
		if err := e.executeText(ctx, set); err != nil {
			return describeError(err)
		}
	}
	e.listed = slices.Clone(c.Topics)
	for _, output := range c.Outputs {
		e.awaited[output.Topic] = true
	}
	return nil
}

func (e *engine) executeText(ctx context.Context, text string) error {
	for _, piece := range syntax.Split(text).Statements {
		statement, err := piece.Parse(plan.Variables(e.catalog, e.session))
		if err == nil {
			err = e.execute(ctx, statement)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describeError shows a mistake in SQL with its line and a caret.
func describeError(err error) error {
	_, located := errors.AsType[locatedError](err)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok && !located {
		return errors.New(mistake.Render())
	}
	return err
}

func (c *jsonCase) checkException(err error) error {
	want := c.ExpectedException
	_, refused := errors.AsType[*syntax.Error](err)
	_, failed := errors.AsType[*queryFailure](err)
	switch running := want.When == "running"; {
	case err == nil && running:
		return errors.New("a query should have failed, but all ran")
	case err == nil:
		return errors.New("the last statement should have been refused, but it was accepted")
	case running && !failed, !running && !refused:
		return fmt.Errorf("the case failed in another way than expected: %w", describeError(err))
	case !strings.Contains(err.Error(), want.Message):
		return fmt.Errorf("the error should contain %q: %w", want.Message, describeError(err))
	}
	return nil
}
