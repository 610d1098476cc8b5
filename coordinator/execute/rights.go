package execute

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// authorize refuses a statement that its caller may not run. The leader trusts the coordinator
// that asks it, so this is the only check, and it comes before anything is passed on.
func (e *Service) authorize(ctx context.Context, s syntax.Statement) error {
	if control, ok := s.(*syntax.ControlQuery); ok && control.Verb == syntax.Terminate && !control.All {
		id := control.ID.Value
		if e.Store.State().Catalog.Queries[strings.ToUpper(id)] == nil && e.Pushes.StartedBy(auth.CallerOf(ctx), id) {
			return nil
		}
	}
	return auth.Require(ctx, roleFor(s))
}

// roleFor leaves to admins what it does not list.
func roleFor(s syntax.Statement) auth.Role {
	switch s := s.(type) {
	case *syntax.Query, *syntax.Print, *syntax.Show, *syntax.Explain, *syntax.Define, *syntax.Undefine, *syntax.Unset,
		*syntax.DescribeSource, *syntax.DescribeSources, *syntax.DescribeFunction, *syntax.DescribeConnector,
		*syntax.DescribeTopic, *syntax.AssertTopic, *syntax.AssertSchema, *syntax.SetCLI:
		return auth.Read
	case *syntax.RunScript, *syntax.Spool: // The planner refuses these, and says where they belong.
		return auth.Read
	case *syntax.Set:
		if !s.System {
			return auth.Read
		}
	case *syntax.CreateFunction:
		if s.Body != nil && !bind.IsBuiltIn(s.Name.Value) {
			return auth.Write
		}
	case *syntax.DropFunction, *syntax.InsertValues, *syntax.InsertSelect, *syntax.Delete, *syntax.ControlQuery, *syntax.Rebuild,
		*syntax.CreateSource, *syntax.AlterSource, *syntax.DropSource, *syntax.CreateView, *syntax.DropView, *syntax.CreateType, *syntax.DropType:
		return auth.Write
	}
	return auth.Admin
}

var errHeadless = status.Error(codes.FailedPrecondition,
	"this server runs a queries file and takes no statement that changes a definition: edit the file and restart")

// refuseIfHeadless keeps what a queries file has defined as it is.
func (e *Service) refuseIfHeadless(s syntax.Statement) error {
	switch s := s.(type) {
	case *syntax.CreateConnector, *syntax.DropConnector:
	case *syntax.Rebuild:
		return nil
	case *syntax.ControlQuery:
		if s.Verb != syntax.Terminate {
			return nil
		}
	default:
		if syntax.CommandID(s) == "" {
			return nil
		}
	}
	if e.Headless {
		return errHeadless
	}
	return nil
}
