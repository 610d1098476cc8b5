package sqltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/sqlerror"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// scriptCase is the part of a script from one "--@test:" to the next.
type scriptCase struct {
	name       string
	statements []syntax.Piece
	directives []syntax.Directive
}

// loadScript makes a case, named after the file, of any statements before the first "--@test:".
func loadScript(file, text string) []testCase {
	script := syntax.Split(text)
	scripts := []*scriptCase{{name: file}}
	takeStatements := func(before int) {
		for last := scripts[len(scripts)-1]; len(script.Statements) > 0 && script.Statements[0].Start < before; {
			last.statements, script.Statements = append(last.statements, script.Statements[0]), script.Statements[1:]
		}
	}
	for _, directive := range script.Directives {
		takeStatements(directive.Start)
		if last := scripts[len(scripts)-1]; strings.EqualFold(directive.Name, "test") {
			scripts = append(scripts, &scriptCase{name: directive.Value})
		} else {
			last.directives = append(last.directives, directive)
		}
	}
	takeStatements(len(text))
	var cases []testCase
	for i, s := range scripts {
		if i > 0 || len(s.statements) > 0 {
			cases = append(cases, testCase{s.name, s.run, s.asserts()})
		}
	}
	return cases
}

func (s *scriptCase) asserts() bool {
	return slices.ContainsFunc(s.statements, func(p syntax.Piece) bool { return p.HasWord("ASSERT") }) ||
		slices.ContainsFunc(s.directives, func(d syntax.Directive) bool { return strings.EqualFold(d.Name, "expected.error") })
}

func (s *scriptCase) run(ctx context.Context, e *engine) error {
	mustFail := false
	var clocks []syntax.Directive
	for _, directive := range s.directives {
		switch strings.ToLower(directive.Name) {
		case "expected.error":
			mustFail = true
		case "expected.message":
		case "clock":
			clocks = append(clocks, directive)
		default:
			return describeError(syntax.Errorf(directive, "unknown directive").Suggest("use --@test, --@clock, --@expected.error or --@expected.message"))
		}
	}
	for _, piece := range s.statements {
		for ; len(clocks) > 0 && clocks[0].Start < piece.Start; clocks = clocks[1:] {
			if err := e.setClock(clocks[0]); err != nil {
				return err
			}
		}
		err := e.executeScripted(ctx, piece, 1)
		_, mistaken := errors.AsType[*syntax.Error](err)
		_, failed := errors.AsType[*queryFailure](err)
		if mustFail && (mistaken || failed) {
			return nil
		}
		if err != nil {
			return describeError(err)
		}
	}
	if mustFail {
		return errors.New("the script should have ended in an error, but it ran to its end")
	}
	return nil
}

// executeScripted runs a statement of a script. A failed ASSERT is a *syntax.Error at that statement.
// Depth counts the files that are running.
func (e *engine) executeScripted(ctx context.Context, piece syntax.Piece, depth int) error {
	statement, err := piece.Parse(plan.Variables(e.catalog, e.session))
	if err != nil {
		return err
	}
	switch statement := statement.(type) {
	case *syntax.RunScript:
		return e.runScript(ctx, statement, depth)
	case *syntax.AssertSource:
		return e.assertSource(statement)
	case *syntax.AssertValues:
		if err := e.commit(); err != nil {
			return fmt.Errorf("before ASSERT: %w", err)
		}
		return e.assertValues(statement)
	default:
		return e.execute(ctx, statement)
	}
}

// runScript runs the statements of another file, such as the pipeline under test.
func (e *engine) runScript(ctx context.Context, s *syntax.RunScript, depth int) error {
	if depth == limits.ScriptDepth {
		return fmt.Errorf("scripts run one another more than %d deep", limits.ScriptDepth)
	}
	path := textfile.Resolve(e.path, s.Path)
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	defer func(outer string) { e.path = outer }(e.path)
	e.path = path
	for _, piece := range syntax.Split(text).Statements {
		if err := e.executeScripted(ctx, piece, depth+1); err != nil {
			return locatedError{sqlerror.Locate(err, path, text, piece)}
		}
	}
	return nil
}

// locatedError already names its file and line.
type locatedError struct{ error }

func (e locatedError) Unwrap() error { return e.error }
