package coordinator

import (
	"context"
	"strings"

	"github.com/sluice-sql/sluice/internal/node/auth"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// authorize refuses a statement that its caller may not run. The leader trusts the coordinator
// that asks it, so this is the only check, and it comes before anything is passed on.
func (c *Coordinator) authorize(ctx context.Context, s syntax.Statement) error {
	if control, ok := s.(*syntax.ControlQuery); ok && control.Verb == syntax.Terminate && !control.All {
		id := control.ID.Value
		if c.store.State().Catalog.Queries[strings.ToUpper(id)] == nil && c.pushes.startedBy(auth.CallerOf(ctx), id) {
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
		*syntax.AssertTopic, *syntax.AssertSchema:
		return auth.Read
	case *syntax.RunScript, *syntax.Spool: // The planner refuses these, and says where they belong.
		return auth.Read
	case *syntax.Set:
		if !s.System {
			return auth.Read
		}
	case *syntax.InsertValues, *syntax.InsertSelect, *syntax.Delete, *syntax.ControlQuery,
		*syntax.CreateSource, *syntax.AlterSource, *syntax.DropSource, *syntax.CreateType, *syntax.DropType:
		return auth.Write
	}
	return auth.Admin
}
