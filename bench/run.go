package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	pollInterval  = 50 * time.Millisecond
	sluiceAddress = "127.0.0.1:17400"
)

// A sample is the state of a run when a commit of input offsets was first seen.
type sample struct {
	at                time.Time
	events            int64
	engine, brokerCPU float64
}

func stat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

// committed returns how many bids the consumer groups of a run have committed.
func (b *bench) committed(ctx context.Context, id string) (int64, error) {
	groups, err := b.admin.ListGroups(ctx)
	if err != nil {
		return 0, err
	}
	var total int64
	for _, group := range groups.Groups() {
		if strings.Contains(group, id) {
			offsets, err := b.admin.FetchOffsets(ctx, group)
			if err != nil {
				return 0, err
			}
			for _, offset := range offsets["bids"] {
				total += max(0, offset.At)
			}
		}
	}
	return total, nil
}

// watch samples each commit until all input is committed.
func (b *bench) watch(ctx context.Context, id string, pid int) ([]sample, error) {
	var samples []sample
	for last := int64(0); last < b.events; time.Sleep(pollInterval) {
		events, err := b.committed(ctx, id)
		engine, engineErr := stat(pid)
		broker, brokerErr := stat(b.brokerPID)
		if err = errors.Join(err, engineErr, brokerErr); err != nil {
			return nil, err
		}
		if engine.State == "Z" {
			return nil, errors.New("the engine exited")
		}
		if events > last {
			samples = append(samples, sample{time.Now(), events, engine.CPUTime(), broker.CPUTime()})
			last = events
		}
	}
	return samples, nil
}

// steady measures from the first commit after warm-up to the last but one: the
// last interval is partly idle. It is zero when that span is empty.
func steady(samples []sample, warmUp time.Duration) result {
	last := samples[max(0, len(samples)-2)]
	for _, first := range samples {
		if first.at.Sub(samples[0].at) >= warmUp && first.engine < last.engine {
			events, seconds := float64(last.events-first.events), last.at.Sub(first.at).Seconds()
			return result{
				EventsPerCPU: events / (last.engine - first.engine), EventsPerSecond: events / seconds,
				BrokerCPU: (last.brokerCPU - first.brokerCPU) / events * 1e6, Steady: seconds,
			}
		}
	}
	return result{}
}

func submit(ctx context.Context, script string) error {
	sql := func(args ...string) ([]byte, error) {
		return exec.CommandContext(ctx, "bin/sluice", append([]string{"sql", "--server", sluiceAddress}, args...)...).CombinedOutput()
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(pollInterval) {
		if _, err := sql("-e", "SHOW STREAMS;"); err == nil {
			break
		}
	}
	if output, err := sql("-f", script); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// run measures one engine on one workload and digests its output.
func (b *bench) run(ctx context.Context, engine string, w workload) (r result, d digest, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	id := fmt.Sprintf("run%d", time.Now().UnixMilli())
	dir, err := os.MkdirTemp("", id)
	if err != nil {
		return r, d, err
	}
	defer os.RemoveAll(dir)
	script, sql, warmUp := filepath.Join(dir, "query.sql"), "", b.warmUp
	command := []string{"java", "-Xmx2g", "-XX:+UseParallelGC", "-cp", fmt.Sprintf("bench/%s/target/classes:bench/%[1]s/target/dependency/*", engine), "Peer"}
	switch engine {
	case "sluice":
		sql, warmUp = sluicePrelude+w.sluice, 0
		command = []string{"bin/sluice", "standalone", "--kafka", b.kafka, "--data-dir", filepath.Join(dir, "data"),
			"--listen", sluiceAddress, "--http-listen", "127.0.0.1:18088", "--service-id", id}
	case "kafka-streams":
		command = append(command, w.name, b.kafka, id, dir)
	case "flink":
		sql, command = flinkPrelude+w.flink, append(command, script, dir)
	default:
		return r, d, fmt.Errorf("unknown engine %q", engine)
	}
	log, err := os.Create("bin/bench-" + engine + ".log")
	if err != nil {
		return r, d, err
	}
	defer log.Close()
	sql = strings.NewReplacer("$ID", id, "$KAFKA", b.kafka).Replace(sql)
	if err := errors.Join(os.WriteFile(script, []byte(sql), 0o600), b.createTopics(ctx, id)); err != nil {
		return r, d, err
	}
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return r, d, err
	}
	var samples []sample
	if engine == "sluice" {
		err = submit(ctx, script)
	}
	if err == nil {
		samples, err = b.watch(ctx, id, process.Process.Pid)
	}
	if err == nil {
		time.Sleep(3 * time.Second) // output may commit just after the input offsets
	}
	_ = process.Process.Kill()
	_ = process.Wait() // reports the kill
	if err != nil {
		return r, d, fmt.Errorf("%w (see %s)", err, log.Name())
	}
	r = steady(samples, warmUp)
	r.PeakRSS = float64(process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if d, err = b.digestSink(ctx, id, w.table); err != nil {
		return r, d, err
	}
	_, err = b.admin.DeleteTopics(ctx, id)
	return r, d, err
}
