package jsonfmt

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

var stepLayout = codec.Layout{Columns: []types.Field{
	{Name: "A", Type: types.BigInt}, {Name: "a", Type: types.BigInt}, {Name: "S", Type: types.String}, {Name: "D", Type: types.Double},
	{Name: "N", Type: types.Struct(types.Field{Name: "I", Type: types.Int}, types.Field{Name: "s", Type: types.String})},
}}

var stepRecords = []string{
	`{"a":1234567890123456,"x":"text of more than thirty-two bytes, é, \"and\" \u00e9","s":"plain","d":-0.25,"y":[1,{"k":null},[],{}],"n":{"i":-7,"z":true}}`,
	`{"A": -12, "a field whose name takes more than one vector": false, "s": "é\n", "y": {"k": [0, 1e3, "\n"]}, "n": {"s": "x", "s": null} }`,
	`{"s":"\ud83d\ude80 \"1\"","S":"2","s":"3","A":0,"A":12345678901234567,"a":4,"d":0.123456789012345678901234567890123,"y":[ ]}`,
}

// readAsText returns the row that a decoder makes of a record, or its error.
func readAsText(d *Decoder, data []byte) string {
	batch := vector.NewBatch(stepLayout.Type().Children())
	batch.Reset(1)
	if err := d.Decode(data, batch.Columns, 0); err != nil {
		return err.Error()
	}
	write, _ := NewWriter(stepLayout, nil)
	text, _ := write(nil, batch.Columns, 0)
	return string(text)
}

func trainedDecoder() *Decoder {
	d := NewDecoder(stepLayout)
	for _, record := range stepRecords {
		readAsText(d, []byte(record))
	}
	return d
}

// checkSteps compares the kernel with its twin from every position that they reach, and a decoder that has learned with one that has not.
func checkSteps(t *testing.T, trained *Decoder, data []byte) {
	for i, from := 0, &trained.root.object.learned.start; i < len(data); {
		got, want := make([]value, 2), make([]value, 2)
		gotNext, gotStep, gotPlace, gotTaken := follow(data, i, from, got)
		next, s, reached, taken := followPortable(data, i, from, want)
		if gotNext != next || gotStep != s || gotPlace != reached || !slices.Equal(got[:gotTaken], want[:taken]) {
			t.Fatalf("from %d in %q: the kernel stops at %d with %v, and its twin at %d with %v", i, data, gotNext, got[:gotTaken], next, want[:taken])
		}
		if s == nil || s.role == roleEnd {
			break
		}
		i, _ = skipValue(data, next, 0)
		from = s.to
	}
	if got, want := readAsText(trained, data), readAsText(NewDecoder(stepLayout), data); got != want {
		t.Fatalf("%q gives %s after learning, and %s before", data, got, want)
	}
}

func TestStepsWithEachByteChangedOrCut(t *testing.T) {
	trained := trainedDecoder()
	for _, record := range stepRecords {
		for i := range len(record) {
			// The rest of the record stays in memory after its end.
			checkSteps(t, trainedDecoder(), []byte(record)[:i])
			for _, b := range []byte("\x00 \"\\-.019:,eE[]{}n\xff") {
				data := []byte(record)
				data[i] = b
				checkSteps(t, trained, data)
			}
		}
	}
}

func TestStepsReadIntegersOfEachLength(t *testing.T) {
	trained := trainedDecoder()
	for _, sign := range []string{"", "-"} {
		for length := 1; length <= 18; length++ {
			number := sign + "987654321098765432"[:length]
			require.Contains(t, readAsText(trained, []byte(`{"a":`+number+`}`)), `"a":`+number+`,`)
		}
	}
}

func TestStepsReadNothingFromTheNextPage(t *testing.T) {
	page := os.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, 2*page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	require.NoError(t, err)
	defer func() { require.NoError(t, syscall.Munmap(memory)) }()
	require.NoError(t, syscall.Mprotect(memory[page:], syscall.PROT_NONE))
	trained := trainedDecoder()
	for _, record := range stepRecords {
		for length := range len(record) + 1 {
			want := readAsText(trained, []byte(record[:length]))
			for gap := range 2 * stepBytes {
				data := memory[page-gap-length : page-gap]
				copy(data, record)
				require.Equal(t, want, readAsText(trained, data))
			}
		}
	}
}

func TestNamesThatNeverRepeatAreNotAllRemembered(t *testing.T) {
	d, random := NewDecoder(stepLayout), rand.New(rand.NewPCG(1, 2))
	for i := range 2 * maxSteps {
		record := fmt.Sprintf(`{"y":{"%d":[1]},"%d":{"%d":2},"%s":3,"s":"%d"}`, random.Int(), random.Int(), random.Int(), strings.Repeat("z", i%300), i)
		require.Contains(t, readAsText(d, []byte(record)), fmt.Sprintf(`"S":"%d"`, i))
	}
	o := d.root.object
	require.Len(t, o.learned.steps, maxSteps)
	require.LessOrEqual(t, o.innerSteps, maxInnerSteps)
	require.True(t, o.learned.steps[`{"y":`].to.irregular)
}

func FuzzSteps(f *testing.F) {
	corpus := fuzztest.New(f)
	for _, record := range stepRecords {
		corpus.Add([]byte(record))
	}
	corpus.Fuzz(func(t *testing.T, data []byte) {
		// The second time, the decoder has learned this record too.
		trained := trainedDecoder()
		checkSteps(t, trained, bytes.Clone(data))
		checkSteps(t, trained, data)
	})
}
