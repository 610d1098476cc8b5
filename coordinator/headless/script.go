// Package headless runs a queries file, each statement once. Parse the file with [NewScript],
// and give it to a [Runner].
package headless

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Script is a queries file. The catalog lists a digest of each of its statements that has run,
// added in the same Raft entry as the statement's change. So each runs once, however often
// the server restarts and however many coordinators have the file.
type Script struct {
	path       string
	statements []compile.Statement
}

// NewScript parses the text of a queries file. The path is for messages.
func NewScript(path, text string) (*Script, error) {
	script, session := &Script{path: path}, &pb.Session{}
	pieces := syntax.Split(text).Statements
	joined := syntax.JoinedTables(pieces, nil)
	for _, piece := range pieces {
		parsed, err := piece.Parse(plan.Variables(nil, session))
		if err != nil {
			return nil, script.errorAt(piece, err)
		}
		syntax.MarkJoined(parsed, joined)
		for _, step := range stepsOf(parsed) {
			script.statements = append(script.statements, compile.Statement{Statement: step, Session: session})
		}
		switch parsed.(type) {
		case *syntax.Define, *syntax.Undefine, *syntax.Set, *syntax.Unset, *syntax.SetCLI:
			action, err := plan.Compile(context.Background(), parsed, nil, session, nil, nil)
			if err != nil {
				return nil, script.errorAt(piece, err)
			}
			if change, ok := action.(*plan.SessionChange); ok {
				session = change.Session
			}
		case *syntax.InsertValues, *syntax.AssertTopic, *syntax.AssertSchema:
		default:
			if syntax.CommandID(parsed) == "" {
				return nil, script.errorAt(piece, syntax.Errorf(piece, "a queries file cannot hold this statement").
					Suggest("it takes those that define streams, tables, views, types and queries, INSERT, SET, DEFINE and ASSERT"))
			}
		}
	}
	if len(script.statements) == 0 {
		return nil, fmt.Errorf("%s has no statements", path)
	}
	return script, nil
}

// stepsOf makes a statement of each row of an INSERT ... VALUES, since a step can account for only one record.
func stepsOf(statement syntax.Statement) []syntax.Statement {
	insert, ok := statement.(*syntax.InsertValues)
	if !ok {
		return []syntax.Statement{statement}
	}
	steps := make([]syntax.Statement, len(insert.Rows))
	for i := range insert.Rows {
		one := *insert
		one.Rows, steps[i] = insert.Rows[i:i+1], &one
	}
	return steps
}

func (s *Script) errorAt(at syntax.Node, err error) error {
	if sqlErr, ok := errors.AsType[*syntax.Error](err); !ok || sqlErr.Line == 0 {
		err = syntax.Errorf(at, "%s", status.Convert(err).Message())
	}
	return fmt.Errorf("%s, %w", s.path, err)
}

// digest ignores comments, layout and the case of keywords.
func digest(s compile.Statement) []byte {
	sum := sha256.Sum256([]byte(syntax.Format(s.Statement)))
	return sum[:16]
}

// next returns the first statement that has not run, given that those before from have, as they stand in the file.
func (s *Script) next(steps []*pb.ScriptStep, from int) (int, error) {
	const advice = "keep the statements that have run as they are, and add CREATE OR REPLACE, DROP or TERMINATE at the end"
	for i := from; i < len(steps); i++ {
		switch {
		case steps[i].Pending != nil: // If its write has failed, the file may since have been corrected.
			return i, nil
		case i == len(s.statements):
			return 0, fmt.Errorf("%s has %d statements, but %d have run: %s", s.path, len(s.statements), len(steps), advice)
		case !bytes.Equal(steps[i].Digest, digest(s.statements[i])):
			return 0, s.errorAt(s.statements[i], fmt.Errorf("statement %d is not the one that has run: %s", i+1, advice))
		}
	}
	return len(steps), nil
}
