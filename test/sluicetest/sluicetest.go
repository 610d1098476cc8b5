// Package sluicetest gives end-to-end tests a Sluice: one in the test's own process with
// Start or StartCluster, or the real binary with Run and Serve. All of them use free loopback
// ports and end with the test.
package sluicetest

import (
	"bytes"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/standalone"
)

// patience is how long a test waits for anything, which must do on a loaded machine.
const patience = 2 * time.Minute

// Start runs a standalone server: a sandbox, unless adjust names a Kafka. Its log is shown if the test fails.
func Start(t testing.TB, adjust ...func(*standalone.Config)) *standalone.Server {
	t.Helper()
	var config standalone.Config
	config.Logger = slog.New(slog.NewTextHandler(newLog(t, "the server"), nil))
	for _, change := range adjust {
		change(&config)
	}
	server, err := standalone.Start(t.Context(), config)
	if err != nil {
		t.Fatalf("start the server: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Errorf("the server failed: %v", err)
		}
	})
	return server
}

// Connect returns a client of the coordinators at these addresses.
func Connect(t testing.TB, addresses ...string) *client.Client {
	t.Helper()
	c, err := client.Connect(addresses, client.WithRetryFor(patience))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Exec runs statements that must succeed.
func Exec(t testing.TB, c *client.Client, sql string, args ...any) []*client.Result {
	t.Helper()
	results, err := c.Exec(t.Context(), sql, args...)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return results
}

// Eventually polls until check has no complaint.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// log collects output that several goroutines write and read.
type log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func newLog(t testing.TB, name string) *log {
	l := &log{}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s:\n%s", name, l)
		}
	})
	return l
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
