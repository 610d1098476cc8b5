package main

import "math/rand/v2"

type random struct{ *rand.Rand }

// newRandom gives each part of a round numbers of its own, so that a pipeline can be made without the others.
func newRandom(seed uint64, round, part int) random {
	return random{rand.New(rand.NewPCG(seed, uint64(round)<<32|uint64(part)))}
}

func (r random) chance(percent int) bool { return r.IntN(100) < percent }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }
