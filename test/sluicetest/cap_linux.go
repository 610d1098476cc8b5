package sluicetest

import "golang.org/x/sys/unix"

// CapMemory makes the process fail if it maps more writable memory than this.
func (p *Process) CapMemory(bytes uint64) {
	p.t.Helper()
	if err := unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil); err != nil {
		p.t.Fatal(err)
	}
}
