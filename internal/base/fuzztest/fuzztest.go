// Package fuzztest gives fuzz targets a short run that can be repeated, which Go's own fuzzer cannot:
// it takes no seed. A target adds its inputs to a Corpus in place of its testing.F.
//
// If SLUICE_FUZZ_INPUTS is set, the target also gets that many mutations of its inputs. SLUICE_FUZZ_SEED
// decides them. Otherwise, and under go test -fuzz, a Corpus changes nothing.
package fuzztest

import (
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

// Corpus holds the inputs of one fuzz target.
type Corpus struct {
	f      *testing.F
	inputs [][]any
}

// New returns an empty corpus for a target.
func New(f *testing.F) *Corpus { return &Corpus{f: f} }

// Add is testing.F.Add, for arguments of the types string, []byte and uint64.
func (c *Corpus) Add(args ...any) {
	c.f.Add(args...)
	c.inputs = append(c.inputs, args)
}

// Fuzz is testing.F.Fuzz. A failure also shows its input.
func (c *Corpus) Fuzz(target any) {
	random := rand.New(rand.NewPCG(c.setting("SLUICE_FUZZ_SEED"), 0))
	for range c.setting("SLUICE_FUZZ_INPUTS") {
		c.f.Add(c.mutation(random)...)
	}
	call := reflect.ValueOf(target)
	c.f.Fuzz(reflect.MakeFunc(call.Type(), func(args []reflect.Value) []reflect.Value {
		t := args[0].Interface().(*testing.T)
		t.Cleanup(func() {
			if t.Failed() {
				for i, arg := range args[1:] {
					t.Logf("argument %d: %#v", i+1, arg.Interface())
				}
			}
		})
		return call.Call(args)
	}).Interface())
}

func (c *Corpus) setting(name string) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return 0
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		c.f.Fatalf("%s: %v", name, err)
	}
	return n
}

// mutation makes a few edits to one of the inputs.
func (c *Corpus) mutation(random *rand.Rand) []any {
	pick := func() []any { return c.inputs[random.IntN(len(c.inputs))] }
	args := slices.Clone(pick())
	for range 1 + random.IntN(4) {
		i := random.IntN(len(args))
		switch arg := args[i].(type) {
		case []byte:
			args[i] = edit(random, arg, pick()[i].([]byte))
		case string:
			args[i] = string(edit(random, []byte(arg), []byte(pick()[i].(string))))
		case uint64:
			args[i] = random.Uint64()
		default:
			c.f.Fatalf("an argument of type %T cannot be mutated", arg)
		}
	}
	return args
}

// edgeBytes lie at the ends of ranges, or give text its structure.
const edgeBytes = "\x00\x01\x7f\x80\xff09-.e\"'\\,()[]{} "

// edit returns a copy of data with a short run of bytes replaced. Other is another input, to take a piece from.
func edit(random *rand.Rand, data, other []byte) []byte {
	run := func(of []byte) (from, to int) {
		from = random.IntN(len(of) + 1)
		return from, min(from+random.IntN(1<<random.IntN(6)+1), len(of))
	}
	from, to := run(data)
	var replacement []byte
	switch random.IntN(6) {
	case 0: // Delete the run.
	case 1:
		to = len(data)
	case 2:
		replacement = slices.Repeat(data[from:to], 2+random.IntN(8))
	case 3:
		start, end := run(other)
		replacement = other[start:end]
	case 4:
		replacement, to = []byte{edgeBytes[random.IntN(len(edgeBytes))]}, min(from+1, to)
	default:
		replacement, to = []byte{byte(random.Uint32())}, min(from+1, len(data))
	}
	return slices.Concat(data[:from], replacement, data[to:])
}
