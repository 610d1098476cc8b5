package varint

import "math/bits"

// These functions take a number's bytes as one little-endian word. They have no branch that depends on
// its length, and so suit columns' values, whose lengths are hard to predict.

// WordBytes is the size of a word.
const WordBytes = 8

const continuations = 0x8080808080808080

// Width returns the bytes of the number that a word starts with, or more than WordBytes if it does not end there.
func Width(word uint64) int { return bits.TrailingZeros64(^word&continuations)>>3 + 1 }

// Value returns the number that a word starts with, and that ends in it.
func Value(word uint64) uint64 {
	ends := ^word & continuations
	word &= (ends ^ (ends - 1)) &^ continuations
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	return word&0x0fffffff | word>>32<<28
}

// Size returns the bytes that a number takes.
func Size(n uint64) int { return (9*bits.Len64(n) + 64) >> 6 }
