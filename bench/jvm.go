package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// A peer's JVM takes one job after another. A line of its input names a file of settings, and starts
// that job. The next line stops it, and the JVM answers with a line once it has.

// releaseMemory makes a JVM give back what its last job left, so that it does not count as the next one's.
const releaseMemory = `VM.set_flag MaxHeapFreeRatio 1
GC.run
VM.set_flag MaxHeapFreeRatio 100
System.trim_native_heap
`

func javaCommand(peer string) func(*job) ([]string, error) {
	return func(j *job) ([]string, error) {
		// The throughput collector costs the least CPU. Compiler threads must live on for their time to be read.
		command := []string{
			"java", "-Xms384m", "-Xmx1536m", "-XX:+UseParallelGC", "-XX:+UseAdaptiveSizePolicyWithSystemGC",
			"-XX:-UseDynamicNumberOfCompilerThreads", "-XX:ActiveProcessorCount=" + strconv.Itoa(j.cores), "-XX:+AlwaysActAsServerClassMachine",
			"-Djava.io.tmpdir=" + j.dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		}
		if !j.timed {
			command = append(command, "-XX:TieredStopAtLevel=1")
		}
		return append(command, "-cp", fmt.Sprintf("bench/%s/target/classes:bench/%[1]s/target/dependency/*", peer), "bench.Peer"), nil
	}
}

func submitToPeer(p *process, settings map[string]any) error {
	var text []byte
	for name, value := range settings {
		text = fmt.Appendf(text, "%s=%v\n", name, value)
	}
	path := filepath.Join(p.dir, "job.properties")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return err
	}
	_, err := fmt.Fprintln(p.input, path)
	return err
}

// endJob stops a JVM's job, removes its state, and starts the count of its peak memory anew.
func (p *process) endJob(ctx context.Context, j *job) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })() // That ends the wait for its answer.
	if _, err := fmt.Fprintln(p.input); err != nil {
		return err
	}
	for answer := ""; answer != "stopped"; answer = p.output.Text() {
		if !p.output.Scan() {
			return errors.Join(io.ErrUnexpectedEOF, ctx.Err())
		}
	}
	if j.timed {
		pid := strconv.Itoa(p.cmd.Process.Pid)
		if output, err := exec.CommandContext(ctx, "jcmd", "-J-XX:TieredStopAtLevel=1", pid, releaseMemory).CombinedOutput(); err != nil {
			return fmt.Errorf("jcmd: %w: %s", err, output)
		}
		const resetPeak = "5"
		if err := os.WriteFile("/proc/"+pid+"/clear_refs", []byte(resetPeak), 0); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(p.dir, j.ID))
}

// freeCompilers finds a JVM's two just-in-time compilers, and lets them use the given CPUs so that it warms up sooner.
func (p *process) freeCompilers(ctx context.Context, cpus string) error {
	return await(ctx, func() error {
		threads, err := procfs.AllThreads(p.cmd.Process.Pid)
		if err != nil {
			return err
		}
		p.compilers = nil
		for _, thread := range threads {
			if name, _ := thread.Comm(); strings.Contains(name, " CompilerThre") {
				p.compilers = append(p.compilers, thread)
				err = errors.Join(err, taskset(ctx, "-c", "-p", cpus, strconv.Itoa(thread.PID)))
			}
		}
		if len(p.compilers) < 2 {
			return fmt.Errorf("the JVM has not started its compilers: see %s", p.log)
		}
		return err
	})
}

// compilerSeconds returns the CPU time of a JVM's compilers.
func (p *process) compilerSeconds() (total float64, err error) {
	for _, thread := range p.compilers {
		stat, err := thread.Stat()
		if err != nil {
			return 0, err
		}
		total += stat.CPUTime()
	}
	return total, nil
}
