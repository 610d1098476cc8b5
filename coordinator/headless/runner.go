// Package headless applies a queries file when a coordinator starts. Parse the file with [Read], and give it to a [Runner].
package headless

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/deploy"
	"github.com/sluice-sql/sluice/coordinator/ingest"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/sleep"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// retryPause comes before the file is tried again while Kafka or a leader is missing.
const retryPause = 500 * time.Millisecond

// Runner applies a queries file. Several coordinators may do so at once.
type Runner struct {
	File     *File
	Deployer *deploy.Deployer
	Store    *metastore.Store
	Catalog  *ddl.Catalog
	Compiler *compile.Compiler
	Ingest   *ingest.Service
	Kafka    *kafka.Admin
	Settings kafka.Settings
	Logger   *slog.Logger
}

// Run returns nil once the file has been applied or ctx has ended, and an error if the file is refused.
// It calls ready when it is done, or earlier if it has to wait for a rebuild, during which the old version must serve.
func (r *Runner) Run(ctx context.Context, ready func()) error {
	for attempt := 0; ; attempt++ {
		err := bug.Contain(r.Logger, "apply the queries file", func() error { return r.apply(ctx, ready) })
		switch failure := status.Convert(deploy.Status(ctx, err)); {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			r.Logger.Info("the cluster matches the queries file")
			ready()
			return nil
		case failure.Code() == codes.Aborted:
		case failure.Code() == codes.Unavailable, failure.Code() == codes.DeadlineExceeded, errors.Is(err, deploy.ErrFailing):
			if attempt%20 == 0 {
				r.Logger.Warn("the queries file is waiting", "error", failure.Message())
			}
			_ = sleep.For(ctx, retryPause)
		default:
			return errors.New(failure.Message())
		}
	}
}

func (r *Runner) apply(ctx context.Context, ready func()) error {
	state, err := r.Catalog.Read(ctx)
	if err != nil {
		return err
	}
	if r.File.ranInOrder(state.Catalog) {
		if r.File.refusal != nil {
			r.Logger.Warn("the queries file has run under 0.1.0, but would be refused now; before you edit it, replace it with the output of sluice export", "error", r.File.refusal)
		}
		return nil
	}
	if r.File.refusal != nil {
		return r.File.refusal
	}
	// A restart with the same file must not depend on what has become of topics and schemas since.
	applied := &pb.ScriptStep{Digest: r.File.manifest.Digest()}
	if isLast(state, applied) {
		return nil
	}
	report := func(event *pb.ApplyResponse) error {
		if event.GetProgress() != nil {
			ready()
		}
		r.log(event)
		return nil
	}
	p, err := r.Deployer.Plan(ctx, r.File.manifest, report)
	if err != nil {
		return err
	}
	for _, step := range p.Steps {
		if _, isRow := step.Statement.(*syntax.InsertValues); isRow {
			err = r.writeRow(ctx, step, report)
		} else {
			err = r.Deployer.Run(ctx, step, report)
		}
		if err != nil {
			return err
		}
	}
	// A coordinator of 0.1.0 takes the digest for a statement that its file lacks.
	if state, err = r.settlePending(ctx); err == nil && state.Version > 1 && !isLast(state, applied) {
		_, err = r.commitStep(ctx, state.Catalog.Revision, applied)
	}
	return err
}

func isLast(state *metastore.State, step *pb.ScriptStep) bool {
	steps := state.Catalog.Script
	return len(steps) > 0 && bytes.Equal(steps[len(steps)-1].Digest, step.Digest)
}

func (r *Runner) log(event *pb.ApplyResponse) {
	steps := event.GetPlan().GetSteps()
	if done := event.GetDone(); done != nil {
		r.Logger.Info("applied the queries file", "action", pb.ActionText(done.Action), "subject", done.Subject, "query", done.QueryId)
		steps = append(steps, done)
	}
	for _, step := range steps {
		for _, warning := range step.Warnings {
			r.Logger.Warn(warning, "file", step.File, "line", step.Line)
		}
	}
	for _, warning := range event.GetPlan().GetWarnings() {
		r.Logger.Warn(warning)
	}
}
