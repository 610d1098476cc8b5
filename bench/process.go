package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A process is a running engine.
type process struct {
	engine
	cmd      *exec.Cmd
	dir, log string
	// exited is cancelled, with the reason, when the process ends.
	exited context.Context

	// These are a JVM's.
	input     io.Writer
	output    *bufio.Scanner
	compilers []procfs.Proc
	rehearsed bool
}

// start launches an engine.
func start(ctx context.Context, e engine, j *job) (_ *process, err error) {
	if j.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(j.dir)
		}
	}()
	command, err := e.command(j)
	if err != nil {
		return nil, err
	}
	if j.timed {
		command = append([]string{"taskset", "-c", j.engineCPUs}, command...)
	}
	p := &process{engine: e, cmd: exec.Command(command[0], command[1:]...), dir: j.dir, log: "bin/bench-" + e.name + ".log"}
	output, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p.cmd.Stdout, p.cmd.Stderr = output, output
	if e.jvm {
		p.cmd.Stdout = nil
		input, inputErr := p.cmd.StdinPipe()
		answers, answersErr := p.cmd.StdoutPipe()
		if err := errors.Join(inputErr, answersErr); err != nil {
			return nil, err
		}
		p.input, p.output = input, bufio.NewScanner(answers)
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	var exit context.CancelCauseFunc
	p.exited, exit = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		_ = p.cmd.Wait() // ProcessState tells how it ended.
		exit(fmt.Errorf("the engine ended with %v: see %s", p.cmd.ProcessState, p.log))
	}()
	if e.jvm && j.timed {
		if err := p.freeCompilers(ctx, j.brokerCPUs+","+j.engineCPUs); err != nil {
			p.stop()
			return nil, err
		}
	}
	return p, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited.Done()
	os.RemoveAll(p.dir)
}

// whileRunning returns a context that also ends with the process.
func (p *process) whileRunning(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(p.exited, func() { cancel(context.Cause(p.exited)) })
	return ctx, func() { detach(); cancel(nil) }
}

// cpuSeconds returns the user and system time of all threads of a process. It reads
// the process's clock, as clock_getcpuclockid names it, since /proc counts only in hundredths.
func cpuSeconds(pid int) (float64, error) {
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()).Seconds(), nil
}

// usage returns the CPU time that an engine and the broker have used so far.
func (b *bench) usage(p *process) (s sample, err error) {
	var errs [3]error
	s.at = time.Now()
	s.cpu, errs[0] = cpuSeconds(p.cmd.Process.Pid)
	s.compilers, errs[1] = p.compilerSeconds()
	s.broker, errs[2] = cpuSeconds(b.brokerPID)
	s.cpu -= s.compilers
	return s, errors.Join(errs[:]...)
}

func (p *process) peakMegabytes() (float64, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}

// shareCPUs gives the last cores to the engine and the rest to the broker, or all if none is left.
func shareCPUs(cores int) (engine, broker string, err error) {
	self, err := procfs.Self()
	if err != nil {
		return "", "", err
	}
	status, err := self.NewStatus()
	if err != nil {
		return "", "", err
	}
	var all []string
	for _, cpu := range status.CpusAllowedList {
		all = append(all, strconv.FormatUint(cpu, 10))
	}
	if cores > len(all) {
		return "", "", fmt.Errorf("%d cores are needed, and there are %d", cores, runtime.NumCPU())
	}
	rest := all
	if cores < len(all) {
		rest = all[:len(all)-cores]
	}
	return strings.Join(all[len(all)-cores:], ","), strings.Join(rest, ","), nil
}

// pin keeps all threads of a process on the given CPUs. A try fails if a thread ends during it.
func pin(ctx context.Context, pid int, cpus string) error {
	return await(ctx, func() error { return taskset(ctx, "-a", "-c", "-p", cpus, strconv.Itoa(pid)) })
}

func taskset(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, "taskset", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("taskset: %w: %s", err, output)
	}
	return nil
}

// await repeats try until it succeeds, for up to a minute.
func await(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(pollInterval) {
		if err := try(); err == nil {
			return nil
		} else if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.Join(context.Cause(ctx), err)
		}
	}
}
