//go:build !amd64

package jsonfmt

func follow(data []byte, i int, from *place, values []value) (next int, last *step, reached *place, taken int) {
	return followPortable(data, i, from, values)
}

func appendStringWithRoom(dst, text []byte) []byte { return AppendString(dst, text) }

func plainRun(data []byte, i int) int { return plainRunPortable(data, i) }
