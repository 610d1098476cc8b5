package sluicetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// build leaves the binary in bin/test. The tests of several packages take turns, and
// the go command finds that there is nothing to do for all but the first.
var build = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	binary := filepath.Join(root, "bin", "test", "sluice")
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(binary + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "build", "-C", root, "-ldflags=-s", "-o", binary, "./cmd/sluice").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w (make test sets up RocksDB)\n%s", err, output)
	}
	return binary, nil
})

// Binary returns the path of the sluice command, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatalf("build sluice: %v", err)
	}
	return binary
}

// Outcome is what a finished command left.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the binary to its end, with stdin as its input.
func Run(t testing.TB, stdin string, args ...string) Outcome {
	t.Helper()
	binary := Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); ctx.Err() != nil || err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("sluice %q: %v\n%s%s", args, err, &stdout, &stderr)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Process is a running sluice command.
type Process struct {
	// Address is where it serves gRPC, if Serve started it.
	Address string

	t     testing.TB
	cmd   *exec.Cmd
	log   *log
	ended chan struct{}
}

// Spawn starts the binary, and kills it when the test ends. Its output is shown if the test fails.
func Spawn(t testing.TB, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(Binary(t), args...), log: newLog(t, fmt.Sprint(args)), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	return p
}

// Serve spawns "standalone", "coordinator" or "worker" on free ports, unless the flags
// name others, and returns once it is listening. A standalone server is then ready too.
func Serve(t testing.TB, command string, flags ...string) *Process {
	t.Helper()
	args := []string{command, "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0"}
	if command == "standalone" {
		args = append(args, "--kafka-listen=127.0.0.1:0")
	}
	p := Spawn(t, append(args, flags...)...)
	p.Address = p.Await(`grpc=(\S+) `)[1]
	return p
}

// Await waits until the process's output matches a pattern, and returns the match and its groups.
func (p *Process) Await(pattern string) (match []string) {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	Eventually(p.t, func() error {
		ended := p.hasEnded()
		if match = expression.FindStringSubmatch(p.Output()); match != nil {
			return nil
		}
		if ended {
			p.t.Fatalf("the process ended without printing %q", pattern)
		}
		return fmt.Errorf("the process has not printed %q", pattern)
	})
	return match
}

func (p *Process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Output returns what the process has written so far, to either stream.
func (p *Process) Output() string { return p.log.String() }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends a signal and waits, as Wait does.
func (p *Process) Stop(signal os.Signal) int {
	p.t.Helper()
	p.Signal(signal)
	return p.Wait()
}

// Wait returns the exit code, which is -1 if a signal killed the process.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatal("the process does not end")
	}
	return p.cmd.ProcessState.ExitCode()
}
