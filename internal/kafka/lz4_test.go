package kafka

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
)

// checkLZ4 has each side read what the library's other side writes.
func checkLZ4(t *testing.T, data []byte) {
	frame, codec := lz4Compressor{}.Compress(new(bytes.Buffer), data)
	read, err := kgo.DefaultDecompressor().Decompress(frame, codec)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, read))

	block := data[:min(len(data), lz4BlockSize)]
	for _, compress := range []func(dst, src []byte) []byte{appendLZ4Block, appendLZ4BlockPortable} {
		read := make([]byte, len(block))
		n, err := lz4.UncompressBlock(compress(nil, block), read)
		require.NoError(t, err)
		require.True(t, bytes.Equal(block, read[:n]))
	}

	library, err := kgo.DefaultCompressor(kgo.Lz4Compression())
	require.NoError(t, err)
	theirs, _ := library.Compress(new(bytes.Buffer), data)
	for _, frame := range [][]byte{frame, theirs} {
		read, ok := appendLZ4Frame(nil, frame)
		require.True(t, ok)
		require.True(t, bytes.Equal(data, read))
		_, ok = appendLZ4Frame(nil, frame[:len(frame)-1])
		require.False(t, ok)
	}
}

func TestLZ4AgreesWithTheLibrary(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		size := []int{r.IntN(40), lz4BlockSize - 20 + r.IntN(40), r.IntN(4 * lz4BlockSize)}[seed%3]
		var data []byte
		for len(data) < size {
			n, copies := 1+r.IntN(1<<r.IntN(12)), len(data) > 0 && r.Uint64N(4) < seed%5
			for distance := 1 + r.IntN(len(data)+1)/2; n > 0; n-- {
				if copies {
					data = append(data, data[len(data)-distance])
				} else {
					data = append(data, byte(r.Uint32()))
				}
			}
		}
		checkLZ4(t, data[:size])
	}
}

func FuzzLZ4(f *testing.F) {
	corpus := fuzztest.New(f)
	frame, _ := lz4Compressor{}.Compress(new(bytes.Buffer), bytes.Repeat([]byte("abc"), 50))
	corpus.Add(frame)
	corpus.Add(bytes.Repeat([]byte("abc"), 50))
	corpus.Fuzz(func(t *testing.T, data []byte) {
		appendLZ4Frame(nil, data)
		checkLZ4(t, data)
	})
}

func BenchmarkLZ4(b *testing.B) {
	var data []byte
	for r := rand.New(rand.NewPCG(1, 0)); len(data) < 1<<20; {
		data = fmt.Appendf(data, `{"auction":%d,"bidder":%d,"price":%d,"url":"https://shop.example/%x/item.htm?q=1","extra":"%x%x%x"}`,
			r.IntN(1000), r.IntN(100_000), r.IntN(10_000_000), r.Uint32(), r.Uint64(), r.Uint64(), r.Uint64())
	}
	library, _ := kgo.DefaultCompressor(kgo.Lz4Compression())
	for name, compressor := range map[string]kgo.Compressor{"library": library, "own": lz4Compressor{}} {
		b.Run(name, func(b *testing.B) {
			var buffer bytes.Buffer
			var frame []byte
			for b.SetBytes(int64(len(data))); b.Loop(); buffer.Reset() {
				frame, _ = compressor.Compress(&buffer, data)
			}
			b.ReportMetric(float64(len(data))/float64(len(frame)), "ratio")
		})
	}
}
