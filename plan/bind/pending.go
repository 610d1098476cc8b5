package bind

import (
	"errors"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Select binds a query.
func Select(*syntax.Query, *pb.Catalog, Options) (*Query, error) { return nil, errors.ErrUnsupported }

// Constant binds an expression that reads no columns.
func Constant(syntax.Expr, *pb.Catalog, Options) (*pb.Expr, error) { return nil, errors.ErrUnsupported }

// Persistent plans the query to write a sink.
func (q *Query) Persistent(*pb.Sink, *pb.QuerySettings) (*pb.Plan, error) {
	return nil, errors.ErrUnsupported
}

// Transient plans a push query, or a pull query on a stream.
func (q *Query) Transient(*pb.QuerySettings) (*pb.Plan, error) { return nil, errors.ErrUnsupported }

// Pull plans a pull query on a table.
func (q *Query) Pull() (*pb.PullPlan, error) { return nil, errors.ErrUnsupported }

// SourceTable plans the query that materializes a SOURCE TABLE.
func SourceTable(*pb.Source, *pb.QuerySettings) (*pb.Plan, error) { return nil, errors.ErrUnsupported }

// Upgrade checks that next can take over from old.
func Upgrade(old, next *pb.Plan) error { return errors.ErrUnsupported }
