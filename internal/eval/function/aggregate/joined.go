package aggregate

import (
	"bytes"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// arrayAgg is COLLECT_LIST as standard SQL has it: with no limit of the user's, and NULL for no rows.
type arrayAgg struct{ collectList }

func newArrayAgg(*fn.Site) (fn.Accumulator, error) { return &arrayAgg{}, nil }

func (a *arrayAgg) Result(state []byte, out *vector.Vector, row int) error {
	values := a.withoutRemovals(state)
	if values.len() == 0 {
		out.Clear(row)
		return nil
	}
	return values.setArray(0, out, row)
}

// stringAgg keeps a list of the values that are not NULL.
type stringAgg struct {
	collectList
	separator, text []byte
	value           *vector.Vector
}

func newStringAgg(site *fn.Site) (fn.Accumulator, error) {
	separator, _ := site.Text(1)
	s := &stringAgg{separator: bytes.Clone(separator), value: vector.New(types.String)}
	s.value.Grow(1)
	return s, nil
}

func (s *stringAgg) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	if args[0].IsNull(row) {
		return dst
	}
	return s.collectList.AppendEntry(dst, args, row)
}

func (s *stringAgg) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if args[0].IsNull(row) {
		return state, nil
	}
	return s.collectList.Add(state, args, row)
}

func (s *stringAgg) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if args[0].IsNull(row) {
		return state, nil
	}
	return s.collectList.Remove(state, args, row)
}

func (s *stringAgg) Result(state []byte, out *vector.Vector, row int) error {
	values := s.withoutRemovals(state)
	if out.Clear(row); values.len() == 0 {
		return nil
	}
	s.text = s.text[:0]
	for i, entry := range values.entries() {
		if _, err := rowcodec.DecodeValue(entry, s.value, 0); err != nil {
			return err
		}
		if i > 0 {
			s.text = append(s.text, s.separator...)
		}
		if s.text = append(s.text, s.value.Texts[0]...); len(s.text) > limits.CollectedBytes {
			return fn.ErrResultTooLarge
		}
	}
	out.CopyText(row, s.text)
	return nil
}
