package aggregate

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

const (
	// A bucket is a value rounded to 6 of the 52 bits of its fraction, which moves it by at most 1/128.
	droppedBits    = 52 - 6
	infiniteBucket = 0x7FF << 6
	nanBucket      = infiniteBucket + 1

	bucketBytes = 12
)

// percentile counts the values in buckets whose width is relative to their size, as DDSketch does. So it
// merges and undoes exactly, and its state grows with the range of the values, not with their number.
// That state is the buckets in use, in ascending order: each a count (8 bytes) and its number (4).
type percentile struct {
	growing
	fraction float64
}

func newPercentile(site *fn.Site) (fn.Accumulator, error) {
	given := site.Args[1].Constant
	if given == nil || given.IsNull(0) || !(given.Floats[0] >= 0 && given.Floats[0] <= 1) {
		return nil, errors.New("the fraction must be from 0 to 1, as in 0.95")
	}
	return &percentile{fraction: given.Floats[0]}, nil
}

func bucketOf(value float64) int32 {
	if math.IsNaN(value) {
		return nanBucket
	}
	bucket := int32((math.Float64bits(math.Abs(value)) + 1<<(droppedBits-1)) >> droppedBits)
	if bucket == infiniteBucket && !math.IsInf(value, 0) {
		bucket--
	}
	if value < 0 {
		return -bucket
	}
	return bucket
}

func bucketValue(bucket int32) float64 {
	if bucket < 0 {
		return -bucketValue(-bucket)
	}
	if bucket == nanBucket {
		return math.NaN()
	}
	return math.Float64frombits(uint64(bucket) << droppedBits)
}

func bucketAt(state []byte, at int) (bucket int32, count int64) {
	return int32(binary.LittleEndian.Uint32(state[at+8:])), words(state[at:]).int(0)
}

// countIn adds delta to a bucket's count.
func countIn(state []byte, bucket int32, delta int64) []byte {
	i, found := sort.Find(len(state)/bucketBytes, func(i int) int {
		other, _ := bucketAt(state, i*bucketBytes)
		return int(bucket - other)
	})
	at := i * bucketBytes
	if !found {
		var empty [bucketBytes]byte
		binary.LittleEndian.PutUint32(empty[8:], uint32(bucket))
		state = slices.Insert(state, at, empty[:]...)
	}
	if words(state[at:]).addInt(0, delta); words(state[at:]).int(0) <= 0 {
		return slices.Delete(state, at, at+bucketBytes)
	}
	return state
}

func (*percentile) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if args[0].IsNull(row) {
		return state, nil
	}
	return countIn(state, bucketOf(args[0].Floats[row]), 1), nil
}

func (*percentile) Remove(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if args[0].IsNull(row) {
		return state, nil
	}
	return countIn(state, bucketOf(args[0].Floats[row]), -1), nil
}

func (*percentile) Merge(state, later []byte) ([]byte, error) {
	for at := 0; at < len(later); at += bucketBytes {
		bucket, count := bucketAt(later, at)
		state = countIn(state, bucket, count)
	}
	return state, nil
}

func (p *percentile) Result(state []byte, out *vector.Vector, row int) error {
	var total, seen int64
	for at := 0; at < len(state); at += bucketBytes {
		total += words(state[at:]).int(0)
	}
	out.Clear(row)
	for at := 0; at < len(state); at += bucketBytes {
		bucket, count := bucketAt(state, at)
		// Dividing gives exactly the fraction where the two are equal, as for 7 of 100. Multiplying may not.
		if seen += count; float64(seen)/float64(total) >= p.fraction {
			out.SetFloat(row, bucketValue(bucket))
			break
		}
	}
	return nil
}
