package execute

import (
	"cmp"
	"context"

	"github.com/sluice-sql/sluice/coordinator/deploy"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/plan/manifest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Apply sends the plan for the files, and then carries it out.
func (e *Service) Apply(request *pb.ApplyRequest, stream pb.SluiceService_ApplyServer) error {
	ctx, cancel := e.Shutdown.Interrupt(stream.Context())
	defer cancel(nil)
	return deploy.Status(ctx, e.apply(ctx, request, stream.Send))
}

func (e *Service) apply(ctx context.Context, request *pb.ApplyRequest, send deploy.Reporter) error {
	if err := e.authorizeModules(ctx, request.Files); err != nil {
		return err
	}
	m, err := manifest.Read(manifest.Input{Files: request.Files, Variables: request.Variables, Prune: request.Prune})
	if err != nil {
		return err
	}
	p, err := e.Deployer.Plan(ctx, m, send)
	if err != nil || request.DryRun {
		return err
	}
	for _, step := range p.Steps {
		if !step.Changes() {
			continue
		}
		if err := cmp.Or(e.authorize(ctx, step.Statement), e.refuseIfHeadless(step.Statement)); err != nil {
			return err
		}
	}
	for _, step := range p.Steps {
		if err := e.Deployer.Run(ctx, step, send); err != nil {
			return err
		}
	}
	if !request.Wait {
		return nil
	}
	return e.Deployer.Wait(ctx, m, p, send)
}

// authorizeModules leaves a module that the cluster does not have to admins. Even a plan compiles it.
func (e *Service) authorizeModules(ctx context.Context, files []*pb.SqlFile) error {
	for _, file := range files {
		for _, code := range file.Modules {
			if e.Store.State().Catalog.Modules[wasm.Hash(code)] == nil {
				return auth.Require(ctx, auth.Admin)
			}
		}
	}
	return nil
}
