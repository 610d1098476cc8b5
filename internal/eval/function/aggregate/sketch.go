package aggregate

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

const (
	indexBits = 14
	registers = 1 << indexBits
	maxRank   = 64 - indexBits + 1
	// maxSparse hashes take a little less room than the registers.
	maxSparse = 768

	denseMark     = math.MaxUint32
	firstTally    = 1
	firstRegister = 4 * (firstTally + maxRank + 1)
)

// sketch is HyperLogLog. A small group's state is a bag of the values' 8-byte XXH3 hashes.
// A large one's is denseMark, a 4-byte tally of the registers at each rank, and a byte a register.
type sketch struct {
	noUndo
	growing
	sparse bag
	key    []byte
}

func newSketch(site *fn.Site) (fn.Accumulator, error) {
	if site.Exact {
		return newCountDistinct(site) // A sketch cannot forget a value.
	}
	return &sketch{}, nil
}

func isDense(state []byte) bool { return field(state, 0) == denseMark }

func (s *sketch) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if args[0].IsNull(row) {
		return state, nil
	}
	s.key = sqlvalue.AppendKey(s.key[:0], args[0], row)
	s.key = binary.LittleEndian.AppendUint64(s.key[:0], xxh3.Hash(s.key))
	return s.add(state, s.key)
}

func (s *sketch) add(state, hash []byte) (_ []byte, err error) {
	if isDense(state) {
		observe(state, hash)
	} else if state, err = s.sparse.add(state, hash, 1); field(state, bagLive) >= maxSparse {
		state = s.densify(state)
	}
	return state, err
}

func (s *sketch) densify(state []byte) []byte {
	dense := make([]byte, firstRegister+registers)
	setField(dense, 0, denseMark)
	setField(dense, firstTally, registers)
	for hash := range s.sparse.Entries(state) {
		observe(dense, hash)
	}
	return append(state[:0], dense...)
}

func observe(dense, hash []byte) {
	h := binary.LittleEndian.Uint64(hash)
	raise(dense, int(h>>(64-indexBits)), min(bits.LeadingZeros64(h<<indexBits)+1, maxRank))
}

func raise(dense []byte, register, rank int) {
	if old := int(dense[firstRegister+register]); rank > old {
		dense[firstRegister+register] = byte(rank)
		setField(dense, firstTally+old, field(dense, firstTally+old)-1)
		setField(dense, firstTally+rank, field(dense, firstTally+rank)+1)
	}
}

func (s *sketch) Merge(state, later []byte) (_ []byte, err error) {
	if !isDense(later) {
		for hash := range s.sparse.Entries(later) {
			if state, err = s.add(state, hash); err != nil {
				break
			}
		}
		return state, err
	}
	if !isDense(state) {
		state = s.densify(state)
	}
	for register, rank := range later[firstRegister:] {
		raise(state, register, int(rank))
	}
	return state, nil
}

func (s *sketch) Result(state []byte, out *vector.Vector, row int) error {
	if isDense(state) {
		out.SetInt(row, int64(math.Round(estimate(state))))
	} else {
		out.SetInt(row, int64(field(state, bagLive)))
	}
	return nil
}

// estimate is Ertl's estimator (arXiv:1702.01284), which needs no table of biases. It leaves
// out his correction for saturated registers, which matters only near 2^64 values.
func estimate(dense []byte) float64 {
	var z float64
	for rank := maxRank; rank >= 1; rank-- {
		z = (z + float64(field(dense, firstTally+rank))) / 2
	}
	empty := float64(field(dense, firstTally)) / registers
	sigma := empty
	for weight := 1.0; empty > 0 && empty < 1; weight *= 2 {
		empty *= empty
		sigma += empty * weight
	}
	return registers * registers / (2 * math.Ln2) / (z + registers*sigma)
}
