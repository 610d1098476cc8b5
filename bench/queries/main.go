// Command queries measures lookups, scans, push queries and inserts against the sluice binary,
// through the SDK, REST and PostgreSQL's protocol. Run it with make bench-queries; docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-sql/sluice/client"
)

const schema = `
	CREATE STREAM updates (id BIGINT KEY, name STRING, amount DOUBLE, sent BIGINT) WITH (KAFKA_TOPIC='%[1]s_updates', PARTITIONS=4, VALUE_FORMAT='JSON');
	CREATE STREAM ticks   (id BIGINT KEY, name STRING, amount DOUBLE, sent BIGINT) WITH (KAFKA_TOPIC='%[1]s_ticks',   PARTITIONS=4, VALUE_FORMAT='JSON');
	CREATE STREAM bulk    (id BIGINT KEY, name STRING, amount DOUBLE, sent BIGINT) WITH (KAFKA_TOPIC='%[1]s_bulk',    PARTITIONS=4, VALUE_FORMAT='JSON');
	CREATE TABLE accounts WITH (KAFKA_TOPIC='%[1]s_accounts') AS
		SELECT id, LATEST_BY_OFFSET(name) AS name, SUM(amount) AS total, COUNT(*) AS changes FROM updates GROUP BY id;`

type settings struct {
	kafka, binary, only, profile string
	keys, updateRate             int
	span                         time.Duration
}

func main() {
	var s settings
	flag.StringVar(&s.kafka, "kafka", "127.0.0.1:9092", "the broker's `address`")
	flag.StringVar(&s.binary, "binary", "bin/sluice", "the sluice `command`")
	flag.StringVar(&s.only, "only", "", "run only the measurements whose name has this `text`, such as \"SDK scan\"")
	flag.StringVar(&s.profile, "profile", "", "write CPU profiles of the server and of this program to the `folder`")
	flag.IntVar(&s.keys, "keys", 1_000_000, "the table's `rows`")
	flag.IntVar(&s.updateRate, "updates", 10_000, "the table's `updates` a second")
	flag.DurationVar(&s.span, "span", 8*time.Second, "the length of each measurement")
	flag.Parse()
	// This program's pauses would count as the server's latency.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	id := fmt.Sprint("queries", time.Now().UnixMilli())
	server, err := startServer(ctx, s, id)
	if err != nil {
		return err
	}
	defer server.stop()
	// The rows that are sent at a steady pace come from a client of their own.
	var clients [2]*client.Client
	for i := range clients {
		if clients[i], err = client.Connect([]string{server.grpc}, client.WithRetryFor(time.Minute)); err != nil {
			return err
		}
		defer clients[i].Close()
	}
	b := &bench{settings: s, server: server, producer: clients[0]}
	if _, err := b.producer.Exec(ctx, fmt.Sprintf(schema, id)); err != nil {
		return err
	}
	if err := b.fill(ctx); err != nil {
		return err
	}
	pg, err := newPostgres(ctx, server.postgres)
	if err != nil {
		return err
	}
	defer pg.pool.Close()
	updating, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { _, err := b.produce(ctx, updating.Done(), "updates", s.updateRate, s.keys); return err })
	group.Go(func() error { defer stop(); return b.report(ctx, sdk{clients[1]}, newREST(server.http), pg) })
	return group.Wait()
}

func (b *bench) report(ctx context.Context, apis ...api) error {
	if err := b.measureBackground(ctx); err != nil {
		return err
	}
	fmt.Printf("A table of %d rows takes %d updates/s throughout. That alone uses %.2f cores in the server and %.2f in the load generator, which the CPU columns leave out.\n\n",
		b.keys, b.updateRate, b.background.server, b.background.client)
	fmt.Println("| Measurement | Rate | p50 | p99 | Server CPU | Client CPU |\n|---|--:|--:|--:|--:|--:|")
	for _, m := range []struct {
		name string
		run  func(context.Context, api) (outcome, error)
	}{
		{fmt.Sprintf("lookups, %d callers", callers), b.lookUpFlatOut},
		{"lookups at a fixed rate", b.lookUpSteadily},
		{"scan", b.scan},
		{fmt.Sprintf("push, %d queries", pushQueries), b.push},
		{"inserts", b.insert},
	} {
		for _, a := range apis {
			if b.current = fmt.Sprint(a, " ", m.name); strings.Contains(b.current, b.only) {
				o, err := m.run(ctx, a)
				if err != nil {
					return fmt.Errorf("%s: %w", b.current, err)
				}
				fmt.Printf("| %s | %s |\n", b.current, o)
			}
		}
	}
	return nil
}

// startProfiles returns the function that finishes them.
func (b *bench) startProfiles(ctx context.Context) (finish func() error, err error) {
	if b.profile == "" || b.current == "" {
		return func() error { return nil }, nil
	}
	path := b.profile + "/" + strings.NewReplacer(" ", "-", ",", "").Replace(b.current)
	file, err := os.Create(path + ".client.prof")
	if err != nil {
		return nil, err
	}
	var fetching errgroup.Group
	fetching.Go(func() error { return b.server.saveProfile(ctx, path+".server.prof", b.span) })
	return func() error {
		defer file.Close()
		pprof.StopCPUProfile()
		return fetching.Wait()
	}, pprof.StartCPUProfile(file)
}
