package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/workload"
	"github.com/sluice-sql/sluice/client"
)

const (
	sluiceName  = "sluice"
	streamsName = "kafka-streams"
	flinkName   = "flink"
	floorName   = "floor"
)

// An engine starts a process for a job, and then gives it the job. A JVM can take further jobs.
type engine struct {
	name    string
	jvm     bool
	command func(*job) ([]string, error)
	submit  func(context.Context, *process, *job) error
}

var engines = []engine{
	{name: sluiceName, command: sluiceCommand, submit: submitToSluice},
	{name: streamsName, jvm: true, command: javaCommand(streamsName), submit: submitToStreams},
	{name: flinkName, jvm: true, command: javaCommand(flinkName), submit: submitToFlink},
	{name: floorName, command: floorCommand, submit: func(context.Context, *process, *job) error { return nil }},
}

// runs reports whether the engine has the workload. docs/nexmark.md gives the reasons.
func (e engine) runs(w workload.Workload) bool {
	switch e.name {
	case floorName:
		return w.Name == "pass-through"
	case streamsName:
		return w.Format != dataset.Standard
	case flinkName:
		return w.Name != "q6"
	}
	return true
}

var scriptFunctions = template.FuncMap{
	"list":      func(items ...string) []string { return items },
	"quotient":  func(a, b int) int { return a / b },
	"remainder": func(a, b int) int { return a % b },
}

// script returns an engine's SQL for a job.
func script(engine string, j *job) (string, error) {
	workloads, err := template.New(engine).Funcs(scriptFunctions).ParseFS(os.DirFS("bench"), "common.sql", engine+"/*.sql")
	if err != nil {
		return "", err
	}
	var sql strings.Builder
	err = workloads.ExecuteTemplate(&sql, j.Name, j)
	return sql.String(), err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func sluiceCommand(j *job) (command []string, err error) {
	if j.grpcAddress, err = freeAddress(); err != nil {
		return nil, err
	}
	j.httpAddress, err = freeAddress()
	return []string{
		"bin/sluice", "standalone", "--kafka", j.Kafka, "--schema-registry", j.registryURL, "--service-id", j.ID,
		"--data-dir", filepath.Join(j.dir, "data"), "--listen", j.grpcAddress, "--http-listen", j.httpAddress, "--pprof",
		"--executors", strconv.Itoa(j.cores), "--memory", strconv.FormatInt(j.memoryBytes(), 10),
	}, err
}

func submitToSluice(ctx context.Context, _ *process, j *job) error {
	sql, err := script(sluiceName, j)
	if err != nil {
		return err
	}
	if err := await(ctx, func() error { return fetch(ctx, "http://"+j.httpAddress+"/readyz", io.Discard) }); err != nil {
		return err
	}
	session, err := client.Connect([]string{j.grpcAddress})
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.Exec(ctx, fmt.Sprintf("SET 'auto.offset.reset' = 'earliest'; SET 'commit.interval.ms' = '%d';%s", j.commit.Milliseconds(), sql))
	return err
}

func fetch(ctx context.Context, url string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(out, response.Body)
	return err
}

func submitToStreams(_ context.Context, p *process, j *job) error {
	cache := j.memoryBytes() / 4
	settings := map[string]any{
		"bootstrap.servers": j.Kafka, "application.id": j.ID, "state.dir": p.dir,
		"num.stream.threads": j.cores, "commit.interval.ms": j.commit.Milliseconds(),
		"statestore.cache.max.bytes": cache, "bench.rocksdb.bytes": j.memoryBytes() - cache,
		"bench.workload": j.Name, "bench.sink": j.ID,
	}
	for _, source := range j.Sources {
		settings["bench."+string(source)] = j.Topic(source)
	}
	return submitToPeer(p, settings)
}

func submitToFlink(_ context.Context, p *process, j *job) error {
	sql, err := script(flinkName, j)
	if err != nil {
		return err
	}
	path := filepath.Join(p.dir, "job.sql")
	if err := os.WriteFile(path, []byte(sql), 0o600); err != nil {
		return err
	}
	return submitToPeer(p, map[string]any{
		"parallelism.default": j.cores, "taskmanager.memory.managed.size": j.memoryBytes(),
		"execution.checkpointing.interval":    j.commit.Milliseconds(),
		"table.exec.mini-batch.allow-latency": j.commit.Milliseconds(),
		"execution.checkpointing.dir":         "file://" + filepath.Join(p.dir, j.ID), "bench.script": path,
	})
}
