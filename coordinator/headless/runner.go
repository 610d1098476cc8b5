package headless

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/ingest"
	"github.com/sluice-sql/sluice/coordinator/inspect"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// scriptRetry is the pause before a statement of the queries file is tried again while Kafka or a leader is missing.
const scriptRetry = 500 * time.Millisecond

// Runner runs the statements of a script that have not run yet.
type Runner struct {
	Script    *Script
	Store     *metastore.Store
	Catalog   *ddl.Catalog
	Compiler  *compile.Compiler
	Inspector *inspect.Inspector
	Ingest    *ingest.Service
	Kafka     *kafka.Admin
	Settings  kafka.Settings
	Logger    *slog.Logger
}

// Run returns nil once every statement has run or ctx has ended, and an error if a statement cannot run.
func (r *Runner) Run(ctx context.Context) error {
	script := r.Script
	for next, attempt := 0, 0; ; {
		state, err := r.Catalog.Read(ctx)
		if err == nil {
			if next, err = script.next(state.Catalog.Script, next); err != nil {
				return err
			}
			if next == len(script.statements) {
				r.Logger.Info("the queries file has run", "file", script.path, "statements", next)
				return nil
			}
			err = bug.Contain(r.Logger, "run the queries file", func() error { return r.runStep(ctx, state, next) })
		}
		switch code := status.Code(rpc.Status(ctx, err)); {
		case ctx.Err() != nil:
			return nil
		case code == codes.OK, code == codes.Aborted:
		case code == codes.Unavailable, code == codes.DeadlineExceeded:
			if attempt++; attempt%20 == 1 {
				r.Logger.Warn("the queries file is waiting", "error", status.Convert(err).Message())
			}
			_ = sleep.For(ctx, scriptRetry)
		default:
			return script.errorAt(script.statements[next], err)
		}
	}
}

// runStep gives ddl.ErrCatalogChanged if the catalog has changed meanwhile, as when another coordinator has run the statement.
func (r *Runner) runStep(ctx context.Context, state *metastore.State, index int) error {
	if steps := state.Catalog.Script; index < len(steps) {
		if written, err := r.awaitRecord(ctx, state, steps[index].Pending); err != nil {
			return err
		} else if written {
			_, err := r.commitStep(ctx, state.Catalog.Revision, &pb.ScriptStep{Digest: steps[index].Digest})
			return err
		}
	}
	s := r.Script.statements[index]
	s.Key = []byte(rand.Text())
	action, err := r.Compiler.Compile(ctx, s, state)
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
		return r.insertOnce(ctx, state, &pb.ScriptStep{Digest: digest(s)}, action)
	default:
		if _, err := r.Inspector.Run(ctx, &s, state); err != nil {
			return err
		}
	}
	if change.Catalog == nil {
		change.Catalog = &pb.CatalogChange{BaseRevision: state.Catalog.Revision}
	}
	change.Catalog.ScriptStep = &pb.ScriptStep{Digest: digest(s)}
	result, err := r.Catalog.Change(ctx, &s, state, change)
	for _, warning := range result.GetWarnings() {
		line, _ := s.Span().Position()
		r.Logger.Warn(warning, "file", r.Script.path, "line", line)
	}
	return err
}
