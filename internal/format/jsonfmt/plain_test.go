package jsonfmt

import (
	"bytes"
	"testing"

	"github.com/sluice-sql/sluice/internal/base/fuzztest"
)

func checkPlainRun(t *testing.T, data []byte) {
	want := len(data)
	for i := len(data); i >= 0; i-- {
		if i < len(data) && (data[i] < ' ' || data[i] > 0x7f || data[i] == '"' || data[i] == '\\') {
			want = i
		}
		if got, portable := plainRun(data, i), plainRunPortable(data, i); got != want || portable != want {
			t.Fatalf("the run from %d in %q ends at %d, and not at %d or %d", i, data, want, got, portable)
		}
	}
}

func TestPlainRunEndsAtEachByteInEachPlace(t *testing.T) {
	for length := range 40 {
		data := bytes.Repeat([]byte("a"), length)
		checkPlainRun(t, data)
		for place := range data {
			for b := range 256 {
				data[place] = byte(b)
				checkPlainRun(t, data)
			}
			data[place] = 'a'
		}
	}
}

func FuzzPlainRun(f *testing.F) {
	corpus := fuzztest.New(f)
	corpus.Add([]byte(`{"name":"a text of more than thirty-two bytes, with \"quotes\", é and a tab\t"}`))
	corpus.Fuzz(checkPlainRun)
}

// FuzzEscapes compares the two ways to write a string, and reads it back.
func FuzzEscapes(f *testing.F) {
	corpus := fuzztest.New(f)
	corpus.Add([]byte(`a text of more than thirty-two bytes, with "quotes", a \ and then é, 🚀 and` + "\t\x01\xff\""))
	corpus.Fuzz(func(t *testing.T, data []byte) {
		for i := range min(len(data), 100) {
			for _, text := range [][]byte{data[:i], data[i:]} {
				quoted := AppendString([]byte("x"), text)
				if got := appendStringWithRoom([]byte("x"), text); !bytes.Equal(got, quoted) {
					t.Fatalf("%q is written as %s, and not as %s", text, got, quoted)
				}
				if back := appendUnescaped(nil, quoted[2:len(quoted)-1]); string(back) != string([]rune(string(text))) {
					t.Fatalf("%q comes back as %q", text, back)
				}
			}
		}
	})
}
