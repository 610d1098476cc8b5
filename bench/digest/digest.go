// Package digest reduces a query's result to a few numbers that do not depend on the order of
// its rows or on how an engine spells them. Digests are comparable only within one process.
// A Sink is not safe to share; it keeps none of the caller's buffers.
package digest

import (
	"fmt"
	"hash/maphash"
	"math"
)

var seed = maphash.MakeSeed()

// A Row is the hash of a key and the values after it, in order.
type Row uint64

// Key starts a row.
func Key(key int64) Row { return Row(0).Int(key) }

// TextKey starts a row whose key starts with text.
func TextKey(key []byte) Row { return Row(0).Text(key) }

func (r Row) with(kind, value uint64) Row {
	z := (uint64(r)+kind)*0x9e3779b97f4a7c15 ^ value
	z = (z ^ z>>32) * 0xd6e8feb86659fd93
	z = (z ^ z>>32) * 0xd6e8feb86659fd93
	return Row(z ^ z>>32)
}

// Int appends an integer.
func (r Row) Int(n int64) Row { return r.Decimal(n, 0) }

// Decimal appends unscaled / 10^scale. Equal numbers give equal rows whatever their scales.
func (r Row) Decimal(unscaled int64, scale int) Row {
	for ; scale > 0 && unscaled%10 == 0; scale-- {
		unscaled /= 10
	}
	return r.with(3+uint64(scale), uint64(unscaled))
}

// Text appends a string.
func (r Row) Text(s []byte) Row { return r.with(2, maphash.Bytes(seed, s)) }

// String appends a string, as Text does.
func (r Row) String(s string) Row { return r.with(2, maphash.String(seed, s)) }

// Double appends a number that must be the same to the last bit.
func (r Row) Double(f float64) Row { return r.with(0, math.Float64bits(f)) }

func (r Row) null() Row { return r.with(1, 0) }

// A Digest identifies a multiset of rows.
type Digest struct {
	Rows int64
	// Weight grows in proportion to the input that the rows reflect: an aggregate's row weighs
	// as much as the count in its column "bids", "sold" or "orders", and any other row weighs one.
	Weight int64
	Sum    uint64
}

// Add counts a row.
func (d *Digest) Add(row Row, weight int64) { d.Merge(Digest{1, weight, uint64(row)}) }

// Merge counts all rows of another digest.
func (d *Digest) Merge(other Digest) {
	*d = Digest{d.Rows + other.Rows, d.Weight + other.Weight, d.Sum + other.Sum}
}

// InSink returns what the rows count as in the sink numbered n of a workload that has several, so that a row in the wrong one is a difference.
func (d Digest) InSink(n int) Digest {
	d.Sum *= 2*uint64(n) + 1
	return d
}

func (d Digest) String() string {
	return fmt.Sprintf("%d rows of weight %d and hash %016x", d.Rows, d.Weight, d.Sum)
}
