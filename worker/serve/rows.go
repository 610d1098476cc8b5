package serve

import (
	"errors"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A response is sent once its rows take this much.
const responseBytes = 128 << 10

var errLimit = errors.New("the query has reached its LIMIT")

// rowPacker gathers the rows of a response.
type rowPacker struct {
	data []byte
	// left counts down from the LIMIT, and is negative without one.
	left int64
}

func limitOf(fragments ...*pb.Fragment) int64 {
	for _, fragment := range fragments {
		for _, node := range fragment.GetNodes() {
			if deliver := node.GetDeliver(); deliver != nil && deliver.Limit != nil {
				return *deliver.Limit
			}
		}
	}
	return -1
}

// add calls full whenever it holds size bytes or more. It returns errLimit once it has the last row that is wanted.
func (r *rowPacker) add(b *vector.Batch, size int, full func() error) (err error) {
	for _, row := range b.Sel {
		if r.left == 0 {
			break
		}
		r.left--
		if r.data, err = sqlvalue.AppendPacked(r.data, b, int(row)); err == nil && len(r.data) >= size {
			err = full()
		}
		if err != nil {
			return err
		}
	}
	if r.left == 0 {
		return errLimit
	}
	return nil
}

// take gives the rows away. After a full response it expects another.
func (r *rowPacker) take() []byte {
	data := r.data
	if r.data = nil; len(data) >= responseBytes {
		r.data = make([]byte, 0, 2*responseBytes)
	}
	return data
}
