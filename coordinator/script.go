package coordinator

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// scriptRetry is the pause before a statement of the queries file is tried again while Kafka or a leader is missing.
const scriptRetry = 500 * time.Millisecond

var errHeadless = status.Error(codes.FailedPrecondition,
	"this server runs a queries file and takes no statement that defines or changes anything: add it to the end of the file and restart")

// Script is a queries file. The catalog lists a digest of each of its statements that has run,
// added in the same Raft entry as the statement's change. So each runs once, however often
// the server restarts and however many coordinators have the file.
type Script struct {
	path       string
	statements []statement
}

// NewScript parses the text of a queries file. The path is for messages.
func NewScript(path, text string) (*Script, error) {
	script, session := &Script{path: path}, &pb.Session{}
	for _, piece := range syntax.Split(text).Statements {
		parsed, err := piece.Parse(plan.Variables(nil, session))
		if err != nil {
			return nil, script.errorAt(piece, err)
		}
		script.statements = append(script.statements, statement{Statement: parsed, session: session})
		switch parsed.(type) {
		case *syntax.Define, *syntax.Undefine, *syntax.Set, *syntax.Unset:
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
					Suggest("it takes those that define streams, tables, types and queries, INSERT, SET, DEFINE and ASSERT"))
			}
		}
	}
	if len(script.statements) == 0 {
		return nil, fmt.Errorf("%s has no statements", path)
	}
	return script, nil
}

func (s *Script) errorAt(at syntax.Node, err error) error {
	if mistake, ok := errors.AsType[*syntax.Error](err); !ok || mistake.Line == 0 {
		err = syntax.Errorf(at, "%s", status.Convert(err).Message())
	}
	return fmt.Errorf("%s, %w", s.path, err)
}

// digest ignores comments, layout and the case of keywords.
func digest(s statement) []byte {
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

// ScriptDone is closed once every statement of the queries file has run, and at once if there is no file.
func (c *Coordinator) ScriptDone() <-chan struct{} { return c.scriptDone }

// runScript returns an error if the file cannot run to its end.
func (c *Coordinator) runScript(ctx context.Context) error {
	script := c.config.Script
	for next, attempt := 0, 0; script != nil; {
		state, err := c.read(ctx)
		if err == nil {
			if next, err = script.next(state.Catalog.Script, next); err != nil {
				return err
			}
			if next == len(script.statements) {
				c.config.Logger.Info("the queries file has run", "file", script.path, "statements", next)
				break
			}
			err = bug.Contain(c.config.Logger, "run the queries file", func() error { return c.runStep(ctx, state, next) })
		}
		switch code := status.Code(statusOf(ctx, err)); {
		case ctx.Err() != nil:
			return nil
		case code == codes.OK, code == codes.Aborted:
		case code == codes.Unavailable, code == codes.DeadlineExceeded:
			if attempt++; attempt%20 == 1 {
				c.config.Logger.Warn("the queries file is waiting", "error", status.Convert(err).Message())
			}
			_ = sleep(ctx, scriptRetry)
		default:
			return script.errorAt(script.statements[next], err)
		}
	}
	close(c.scriptDone)
	return nil
}

// runStep gives errOvertaken if the catalog has changed meanwhile, as when another coordinator has run the statement.
func (c *Coordinator) runStep(ctx context.Context, state *metastore.State, index int) error {
	if steps := state.Catalog.Script; index < len(steps) {
		if written, err := c.awaitRecord(ctx, state, steps[index].Pending); err != nil {
			return err
		} else if written {
			_, err := c.commitStep(ctx, state.Catalog.Revision, &pb.ScriptStep{Digest: steps[index].Digest})
			return err
		}
	}
	s := c.config.Script.statements[index]
	s.key = []byte(rand.Text())
	action, err := c.compile(ctx, s, state)
	if err != nil {
		return err
	}
	change := &plan.Change{}
	switch action := action.(type) {
	case *plan.Change:
		change = action
	case *plan.SessionChange:
		change.Warnings = action.Warnings
	case *plan.Insert:
		return c.insertOnce(ctx, state, &pb.ScriptStep{Digest: digest(s)}, action)
	default:
		if _, err := c.inspect(ctx, &s, state); err != nil {
			return err
		}
	}
	if change.Catalog == nil {
		change.Catalog = &pb.CatalogChange{BaseRevision: state.Catalog.Revision}
	}
	change.Catalog.ScriptStep = &pb.ScriptStep{Digest: digest(s)}
	result, err := c.change(ctx, &s, state, change)
	for _, warning := range result.GetWarnings() {
		line, _ := s.Span().Position()
		c.config.Logger.Warn(warning, "file", c.config.Script.path, "line", line)
	}
	return err
}

// refuseIfHeadless keeps what a queries file has defined as it is.
func (c *Coordinator) refuseIfHeadless(s syntax.Statement) error {
	switch s.(type) {
	case *syntax.CreateConnector, *syntax.DropConnector:
	default:
		if syntax.CommandID(s) == "" {
			return nil
		}
	}
	if c.config.Script != nil {
		return errHeadless
	}
	return nil
}
