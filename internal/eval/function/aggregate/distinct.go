package aggregate

import (
	"github.com/sluice-sql/sluice/internal/data/rowcodec"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

// histogramKeys bounds the different values of a HISTOGRAM.
const histogramKeys = 1000

type countDistinct struct{ bag }

func newCountDistinct(site *fn.Site) (fn.Accumulator, error) {
	return &countDistinct{bag{counted: site.Exact}}, nil
}

func (c *countDistinct) Collection() fn.Collection { return c.collection(0) }

func (c *countDistinct) AppendEntry(dst []byte, args []*vector.Vector, row int) []byte {
	if args[0].IsNull(row) {
		return dst
	}
	return c.bag.AppendEntry(dst, args, row)
}

func (c *countDistinct) Add(state []byte, args []*vector.Vector, row int) ([]byte, error) {
	if args[0].IsNull(row) {
		return state, nil
	}
	return c.bag.Add(state, args, row)
}

func (c *countDistinct) Result(state []byte, out *vector.Vector, row int) error {
	out.SetInt(row, int64(field(state, bagLive)))
	return nil
}

// collection is COLLECT_SET or, if it shows counts, HISTOGRAM.
type collection struct {
	bag
	showsCounts bool
}

func newCollectSet(site *fn.Site) (fn.Accumulator, error) {
	limit := int(site.Settings.GetCollectSetLimit())
	return &collection{bag{counted: site.Exact, limit: limit, atLimit: limitError(site, limit)}, false}, nil
}

func newHistogram(site *fn.Site) (fn.Accumulator, error) {
	return &collection{bag{counted: true, limit: histogramKeys, atLimit: limitError(site, histogramKeys)}, true}, nil
}

func (c *collection) Collection() fn.Collection { return c.collection(fn.AllEntries) }

func (c *collection) Result(state []byte, out *vector.Vector, row int) error {
	i := out.SetElements(row, field(state, bagLive))
	for key, count := range c.Entries(state) {
		if err := decodeCopy(key, out, out.Children[:1], i); err != nil {
			return nullIf(err, out, row)
		}
		if c.showsCounts {
			out.Children[1].SetInt(i, count)
		}
		i++
	}
	return nil
}

// attribute counts each value, as the rows that differ may be undone.
type attribute struct{ bag }

func newAttribute(*fn.Site) (fn.Accumulator, error) { return &attribute{bag{counted: true}}, nil }

func (a *attribute) Collection() fn.Collection { return a.collection(1) }

func (a *attribute) Result(state []byte, out *vector.Vector, row int) error {
	if out.Clear(row); field(state, bagLive) != 1 {
		return nil
	}
	var err error
	for key := range a.Entries(state) {
		_, err = rowcodec.DecodeValue(out.Arena.Copy(key), out, row)
	}
	return nullIf(err, out, row)
}
