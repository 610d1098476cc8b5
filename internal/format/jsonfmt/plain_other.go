//go:build !amd64

package jsonfmt

func plainRun(data []byte, i int) int { return plainRunPortable(data, i) }
