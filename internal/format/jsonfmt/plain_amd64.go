package jsonfmt

const vectorBytes = 16

// plainRun passes over the bytes that stand for themselves in a string. i is at most len(data).
func plainRun(data []byte, i int) int {
	if len(data) < vectorBytes {
		return plainRunPortable(data, i)
	}
	return plainRunSSE2(data, i)
}

// plainRunSSE2 needs at least vectorBytes of data. Every amd64 processor has its instructions.
//
//go:noescape
func plainRunSSE2(data []byte, i int) int
