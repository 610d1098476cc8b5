package kafka

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// LZ4 through franz-go was a third of a worker's CPU in BenchmarkBacklog: its frames are
// checksummed a second time inside the batch's CRC and copied through a buffer, and its
// encoder favours ratio. This file writes frames as Kafka's Java client does, and reads
// the usual kinds in place. See the LZ4 frame and block formats.

const (
	lz4Magic      = "\x04\x22\x4d\x18"
	lz4HeaderSize = len(lz4Magic) + 3
	// Independent blocks of up to 64 KiB, with no checksums but the header's.
	lz4Header    = lz4Magic + "\x60\x40\x82"
	lz4BlockSize = 64 << 10
	lz4Stored    = 1 << 31

	lz4Independent     = 0x60
	lz4ContentChecksum = 0x04

	lz4MinMatch = 4
	// A block's last match starts this far before its end at least, and leaves this many literals.
	lz4MatchMargin  = 12
	lz4LastLiterals = 5

	lz4HashBits = 12
	// The zeros at its end multiply a word's two high bytes away.
	lz4HashFactor = 0x79b185ebca870000
	// The search tries every third byte, and a match then grows backwards. On JSON records that
	// takes a tenth less time than trying every second, and gives up to 3% more bytes.
	lz4Stride = 3
	// The search takes longer strides after every 2^lz4SkipShift bytes without a match.
	lz4SkipShift = 4
)

// lz4Compressor is a kgo.Compressor.
type lz4Compressor struct{}

func (lz4Compressor) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	dst.Grow(lz4HeaderSize + lz4.CompressBlockBound(len(src)) + 32*(len(src)/lz4BlockSize+2))
	out := append(dst.AvailableBuffer(), lz4Header...)
	for block := range slices.Chunk(src, lz4BlockSize) {
		start := len(out) + 4
		out = appendLZ4Block(append(out, 0, 0, 0, 0), block)
		size := uint32(len(out) - start)
		if int(size) >= len(block) {
			out, size = append(out[:start], block...), uint32(len(block))|lz4Stored
		}
		binary.LittleEndian.PutUint32(out[start-4:], size)
	}
	return append(out, 0, 0, 0, 0), kgo.CodecLz4
}

// load64 saves the check of bounds: the margins at a block's end keep it inside.
func load64(b []byte, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), at))[:])
}

// lz4Hash hashes the low six bytes: shorter matches cost more time than they save bytes.
func lz4Hash(word uint64) uint64 { return word * lz4HashFactor >> (64 - lz4HashBits) }

// lz4Table has the last position with each hash.
type lz4Table [1 << lz4HashBits]uint16

// appendLZ4BlockPortable compresses up to lz4BlockSize bytes, greedily.
func appendLZ4BlockPortable(dst, src []byte) []byte {
	var seen lz4Table
	literals := 0
	for at := 1; at < len(src)-lz4MatchMargin; {
		word := load64(src, at)
		hash := lz4Hash(word)
		from := int(seen[hash])
		seen[hash] = uint16(at)
		if uint32(load64(src, from)) != uint32(word) {
			at += lz4Stride + (at-literals)>>lz4SkipShift
			continue
		}
		end := matchEnd(src, at+lz4MinMatch, at-from)
		for at > literals && from > 0 && src[at-1] == src[from-1] {
			at, from = at-1, from-1
		}
		length := end - at - lz4MinMatch
		if count := at - literals; count < 15 && literals+16 <= len(src) && len(dst)+17 <= cap(dst) {
			// Most runs of literals are short: copying a fixed size, and keeping a part, saves a call.
			sequence := (*[17]byte)(dst[len(dst) : len(dst)+17])
			sequence[0] = byte(count<<4 | min(length, 15))
			binary.LittleEndian.PutUint64(sequence[1:], load64(src, literals))
			binary.LittleEndian.PutUint64(sequence[9:], load64(src, literals+8))
			dst = dst[:len(dst)+1+count]
		} else {
			dst = appendLZ4Literals(dst, src[literals:at], min(length, 15))
		}
		dst = binary.LittleEndian.AppendUint16(dst, uint16(at-from))
		if length >= 15 {
			dst = appendLZ4Length(dst, length-15)
		}
		at, literals = end, end
	}
	return appendLZ4Literals(dst, src[literals:], 0)
}

// matchEnd returns where the bytes from at on stop repeating those distance before them, or must stop.
func matchEnd(src []byte, at, distance int) int {
	for ; at+8 <= len(src)-lz4LastLiterals; at += 8 {
		if different := load64(src, at) ^ load64(src, at-distance); different != 0 {
			return at + bits.TrailingZeros64(different)>>3
		}
	}
	return at
}

func appendLZ4Literals(dst, literals []byte, matchBits int) []byte {
	dst = append(dst, byte(min(len(literals), 15)<<4|matchBits))
	if len(literals) >= 15 {
		dst = appendLZ4Length(dst, len(literals)-15)
	}
	return append(dst, literals...)
}

func appendLZ4Length(dst []byte, n int) []byte {
	for ; n >= 255; n -= 255 {
		dst = append(dst, 255)
	}
	return append(dst, byte(n))
}

// appendLZ4Frame decompresses one frame of independent blocks. It reports false for anything else.
func appendLZ4Frame(dst, frame []byte) ([]byte, bool) {
	if len(frame) < lz4HeaderSize || !bytes.HasPrefix(frame, []byte(lz4Magic)) || frame[4]&^lz4ContentChecksum != lz4Independent {
		return nil, false
	}
	blockLimit, trailer := 1<<(8+2*(frame[5]>>4&7)), int(frame[4]&lz4ContentChecksum)
	for rest := frame[lz4HeaderSize:]; len(rest) >= 4; {
		header := binary.LittleEndian.Uint32(rest)
		size := int(header &^ lz4Stored)
		if rest = rest[4:]; header == 0 || size > len(rest) {
			return dst, header == 0 && len(rest) == trailer
		}
		block := rest[:size]
		if rest = rest[size:]; header&lz4Stored != 0 {
			dst = append(dst, block...)
			continue
		}
		// A block does not say how large it will be.
		for room := min(4*size, blockLimit); ; room = min(4*(cap(dst)-len(dst)), blockLimit) {
			dst = slices.Grow(dst, room)
			if n, err := lz4.UncompressBlock(block, dst[len(dst):cap(dst)]); err == nil {
				dst = dst[:len(dst)+n]
				break
			} else if room == blockLimit {
				return nil, false
			}
		}
	}
	return nil, false
}
