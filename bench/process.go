package main

import (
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
)

// A process is a running engine.
type process struct {
	engine
	cmd      *exec.Cmd
	input    io.Writer
	dir, log string
	// exited is cancelled, with the reason, when the process ends.
	exited    context.Context
	compilers []procfs.Proc
}

// start launches an engine. A JVM starts on all cores, so that it warms up sooner.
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
	if j.timed && !e.jvm {
		command = append([]string{"taskset", "-c", j.engineCPUs}, command...)
	}
	p := &process{engine: e, cmd: exec.Command(command[0], command[1:]...), dir: j.dir, log: "bin/bench-" + e.name + ".log"}
	output, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p.cmd.Stdout, p.cmd.Stderr = output, output
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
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

// cpuSeconds returns the user and system time of all threads of a process.
func cpuSeconds(pid int) (float64, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return stat.CPUTime(), err
}

// compilerSeconds returns the CPU time of a JVM's just-in-time compilers.
func (p *process) compilerSeconds() (total float64, err error) {
	if p.jvm && len(p.compilers) < 2 { // There are at least two, once the JVM has started.
		threads, err := procfs.AllThreads(p.cmd.Process.Pid)
		if err != nil {
			return 0, err
		}
		p.compilers = nil
		for _, thread := range threads {
			if name, _ := thread.Comm(); strings.Contains(name, " CompilerThre") {
				p.compilers = append(p.compilers, thread)
			}
		}
	}
	for _, thread := range p.compilers {
		stat, err := thread.Stat()
		if err != nil {
			return 0, err
		}
		total += stat.CPUTime()
	}
	return total, nil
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
	return await(ctx, func() error {
		output, err := exec.CommandContext(ctx, "taskset", "-a", "-c", "-p", cpus, strconv.Itoa(pid)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("taskset: %w: %s", err, output)
		}
		return nil
	})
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
