package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/prometheus/procfs"
)

var listening = regexp.MustCompile(`grpc=(\S+) .*http=(?:http://)?(\S+) .*postgres=(\S+)\s`)

// server is a standalone sluice with a throwaway data directory.
type server struct {
	grpc, http, postgres string
	dir                  string
	process              *exec.Cmd
}

func startServer(ctx context.Context, settings settings, id string) (s *server, err error) {
	s = &server{}
	if s.dir, err = os.MkdirTemp("", id); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.process = exec.CommandContext(ctx, settings.binary, "standalone", "--kafka", settings.kafka, "--data-dir", filepath.Join(s.dir, "data"),
		"--service-id", id, "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--postgres-listen", "127.0.0.1:0",
		fmt.Sprint("--pprof=", settings.profile != ""))
	s.process.Stdout, s.process.Stderr = log, log
	if err := s.process.Start(); err != nil {
		_ = os.RemoveAll(s.dir)
		return nil, err
	}
	var output []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		output, _ = os.ReadFile(log.Name())
		if match := listening.FindSubmatch(output); match != nil {
			s.grpc, s.http, s.postgres = string(match[1]), "http://"+string(match[2]), string(match[3])
			return s, nil
		}
	}
	s.stop()
	return nil, fmt.Errorf("the server did not start: %s", output)
}

func (s *server) stop() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait() // It reports the kill.
	_ = os.RemoveAll(s.dir)
}

func (s *server) saveProfile(ctx context.Context, path string, span time.Duration) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", s.http, span.Seconds()), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o600)
}

func cpuSeconds(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}
