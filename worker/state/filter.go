package state

const (
	// With four bits set for each, a full layer takes about one other key in a hundred for its own.
	keysPerFilterWord = 5
	minFilterWords    = 64
	filterGrowth      = 3
	// A filter saves far more reads than records of its size, but is given up at this many times the size of those.
	maxFilterRatio = 4
)

// keyFilter is a Bloom filter of keys' hashes. It spares a store that has outgrown memory the disk for new keys.
// A hash has its bits in one word, and a full layer is followed by a larger one.
type keyFilter struct {
	layers [][]uint64
	// room is how many more hashes the last layer takes.
	room int
	size int64
}

func newKeyFilter(keys int) *keyFilter {
	f := new(keyFilter)
	f.addLayer(max(keys/keysPerFilterWord, minFilterWords))
	return f
}

func (f *keyFilter) addLayer(words int) {
	f.layers, f.room, f.size = append(f.layers, make([]uint64, words)), words*keysPerFilterWord, f.size+8*int64(words)
}

func (f *keyFilter) bytes() int64 {
	if f == nil {
		return 0
	}
	return f.size
}

func filterWord(layer []uint64, hash uint32) *uint64 {
	return &layer[uint64(hash)*uint64(len(layer))>>32]
}

func filterBits(hash uint32) uint64 {
	mixed := uint64(hash) * 0x9e3779b97f4a7c15
	return 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63)
}

func (f *keyFilter) mayHave(hash uint32) bool {
	bits := filterBits(hash)
	for _, layer := range f.layers {
		if *filterWord(layer, hash)&bits == bits {
			return true
		}
	}
	return false
}

// add reports false if the hash would take the filter past a size. The filter is then of no more use.
func (f *keyFilter) add(hash uint32, maxBytes int64) bool {
	if f.mayHave(hash) {
		return true
	}
	if f.room == 0 {
		words := filterGrowth * len(f.layers[len(f.layers)-1])
		if f.size+8*int64(words) > maxBytes {
			return false
		}
		f.addLayer(words)
	}
	f.room--
	*filterWord(f.layers[len(f.layers)-1], hash) |= filterBits(hash)
	return true
}
