package plan

import (
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Answer is the whole result of a SELECT without FROM, which needs no worker.
type Answer struct {
	Header *pb.QueryHeader
	// PackedRows is as in QueryResponse, and holds one row or none.
	PackedRows []byte
}

func (*Answer) action() {}

// answer computes a SELECT without FROM. It has no processing log, so a value that fails is the statement's error.
func (c *compiler) answer(q *syntax.Query, options bind.Options) (Action, error) {
	row, err := bind.SelectRow(q, c.catalog, options)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Header: header(PullID(c.env.Now()), q, &bind.Query{Columns: row.Columns})}
	holds, err := evaluate(row.Condition, types.Boolean, options.Expressions)
	if err != nil {
		return nil, syntax.Errorf(q.Selects[0].Where, "%w", err)
	} else if !holds.IsTrue(0) {
		return answer, nil
	}
	batch := &vector.Batch{}
	at := batch.Append(vector.Meta{})
	for i, e := range row.Values {
		value, err := evaluate(e, expr.TypeOf(e), options.Expressions)
		if err != nil {
			return nil, syntax.Errorf(q, "column %s: %w", syntax.QuoteName(row.Columns[i].Name), err)
		}
		batch.Columns = append(batch.Columns, value)
	}
	answer.PackedRows, err = sqlvalue.AppendPacked(nil, batch, at)
	return answer, err
}
