// Package deploy makes the cluster match a manifest, for the Apply call and for a queries file.
// Call [Deployer.Plan], then [Deployer.Run] with each step in order, and [Deployer.Wait] if need be.
//
// It keeps no state. Each step is compiled again against the catalog of its moment, so
// after a failure, or beside another coordinator that does the same, just start again.
package deploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/cluster"
	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/ddl"
	"github.com/sluice-sql/sluice/coordinator/inspect"
	"github.com/sluice-sql/sluice/coordinator/rpc"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan/manifest"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Deployer is safe to share.
type Deployer struct {
	Catalog    *ddl.Catalog
	Compiler   *compile.Compiler
	Inspector  *inspect.Inspector
	Leadership *cluster.Leadership
	Kafka      *kafka.Admin
}

// Reporter is told what happens. Its error ends the work.
type Reporter func(*pb.ApplyResponse) error

// Plan checks the manifest's ASSERTs, and reports and returns the steps that it takes. It changes nothing.
func (d *Deployer) Plan(ctx context.Context, m *manifest.Manifest, report Reporter) (*manifest.Plan, error) {
	for _, assert := range m.Asserts {
		state, err := d.Catalog.Read(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := d.Inspector.Run(ctx, &compile.Statement{Statement: assert.Statement, Session: assert.Session}, state); err != nil {
			return nil, Locate(ctx, assert, err)
		}
	}
	p, err := d.plan(ctx, m)
	if err != nil {
		return nil, err
	}
	summary := &pb.ApplyPlan{Steps: lists.Map(p.Steps, func(s *manifest.Step) *pb.ApplyStep { return s.Summary }), Warnings: p.Warnings}
	return p, report(&pb.ApplyResponse{Event: &pb.ApplyResponse_Plan{Plan: summary}})
}

func (d *Deployer) plan(ctx context.Context, m *manifest.Manifest) (*manifest.Plan, error) {
	state, err := d.Catalog.Read(ctx)
	if err != nil {
		return nil, err
	}
	return m.Plan(ctx, state.Catalog, d.Compiler.Environment())
}

// Run carries out a step that defines or drops something, once the rebuilds that it follows have ended.
func (d *Deployer) Run(ctx context.Context, step *manifest.Step, report Reporter) error {
	if !step.Changes() {
		return nil
	}
	if err := d.AwaitRebuilds(ctx, step, report); err != nil {
		return err
	}
	result, err := d.declare(ctx, step)
	for status.Code(err) == codes.Aborted {
		result, err = d.declare(ctx, step)
	}
	if err != nil {
		return Locate(ctx, step.Entry, err)
	}
	// The plan only foresaw the number in a new query's id.
	step.Summary = proto.CloneOf(step.Summary)
	step.Summary.QueryId = cmp.Or(result.GetQueryId(), step.Summary.QueryId)
	step.Summary.Warnings = slices.DeleteFunc(result.GetWarnings(), func(w string) bool { return slices.Contains(step.Summary.Warnings, w) })
	return report(&pb.ApplyResponse{Event: &pb.ApplyResponse_Done{Done: step.Summary}})
}

func (d *Deployer) declare(ctx context.Context, step *manifest.Step) (*pb.StatementResult, error) {
	state, err := d.Catalog.Read(ctx)
	if err != nil {
		return nil, err
	}
	change, err := step.Compile(ctx, state.Catalog, d.Compiler.Environment())
	if err != nil {
		return nil, err
	}
	return d.Catalog.Change(ctx, &compile.Statement{Statement: step.Statement, Key: []byte(rand.Text())}, state, change)
}

// Locate gives a failure its status, and the place of its statement in the files.
func Locate(ctx context.Context, at *manifest.Entry, err error) error {
	failure := status.Convert(rpc.Status(ctx, err))
	mistake, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		mistake = syntax.Errorf(nil, "%s", failure.Message())
	}
	return status.Error(failure.Code(), at.Describe(mistake))
}

// Status is rpc.Status for the errors of this package and of a manifest.
func Status(ctx context.Context, err error) error {
	if mistakes, ok := errors.AsType[*manifest.Mistakes](err); ok {
		return status.Error(codes.InvalidArgument, mistakes.Error())
	}
	return rpc.Status(ctx, err)
}
