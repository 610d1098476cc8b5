// Command chaos runs a real cluster on Apache Kafka, harms it with seeded faults and checks
// that every result is there exactly once. With --measure it times failovers and watches
// memory instead. Run it with make chaos, on Linux; docs/guarantees.md and docs/performance.md give the method.
//
// It listens only on loopback, and signals only the processes that it has started.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice-sql/sluice/test/testbed"
)

var (
	binaryFlag   = pflag.String("sluice", "bin/sluice", "the binary to run")
	seedsFlag    = pflag.UintSlice("seeds", []uint{uint(rand.Uint32N(1_000_000))}, "run a cluster for each of these seeds")
	faultsFlag   = pflag.Int("faults", 50, "the number of faults for each seed")
	kindsFlag    = pflag.StringSlice("kinds", nil, "use only these kinds of fault")
	aloneFlag    = pflag.Bool("alone", false, "never overlap faults, so that each is timed")
	outputFlag   = pflag.String("output", "bin/chaos.json", "where to write the report")
	mustFailFlag = pflag.Bool("must-fail", false, "succeed only if the checker finds bad results")
	measureFlag  = pflag.StringSlice("measure", nil, "take these measurements instead")
)

// setup is what the clusters of one run share.
type setup struct {
	broker      *testbed.Broker
	binary, dir string
}

func main() {
	pflag.Parse()
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	// Workers inherit this, and so get an error for a write past their file size limit.
	signal.Ignore(syscall.SIGXFSZ)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	command := runFaults
	if len(*measureFlag) > 0 {
		command = runMeasurements
	}
	err := command(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

// withBrokers runs work in a new folder, which is kept only if that fails.
func withBrokers(ctx context.Context, n int, work func(setup) error) (err error) {
	s := setup{binary: *binaryFlag}
	if s.dir, err = os.MkdirTemp("bin", "chaos-"); err != nil {
		return err
	}
	journal, err := os.Create(filepath.Join(s.dir, "chaos.log"))
	if err != nil {
		return err
	}
	defer journal.Close()
	log.SetOutput(io.MultiWriter(os.Stderr, journal))
	if s.broker, err = testbed.StartBrokers(ctx, s.dir, n); err == nil {
		err = errors.Join(work(s), s.broker.Do("kill"))
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs and the data are in %s", err, s.dir)
	}
	return os.RemoveAll(s.dir)
}

func runFaults(ctx context.Context) error {
	kinds, err := chooseFaults(*kindsFlag)
	if err != nil {
		return err
	}
	if *faultsFlag < 0 {
		return errors.New("the number of faults cannot be negative")
	}
	r := &report{Kinds: map[string]int{}, InRebuilds: map[string]int{}, BehindPlain: map[string]float64{}}
	err = withBrokers(ctx, trialBrokers, func(s setup) error {
		for _, seed := range slices.Compact(slices.Sorted(slices.Values(*seedsFlag))) {
			r.Seeds = append(r.Seeds, uint64(seed))
			err := runTrial(ctx, s, uint64(seed), schedule(uint64(seed), kinds, *faultsFlag), r)
			if *mustFailFlag && r.Duplicated > 0 {
				log.Print("the checker has failed, as it must: ", r.err())
				return nil
			}
			if err := errors.Join(err, r.err()); err != nil {
				return fmt.Errorf("%w\nTo replay it: make chaos SEED=%d FAULTS=%d KINDS=%s", err, seed, *faultsFlag, strings.Join(*kindsFlag, ","))
			}
			if err := deleteTopics(ctx, s.broker); err != nil {
				return err
			}
		}
		return testbed.Unless(!*mustFailFlag, "the checker has found no duplicate")
	})
	if err != nil {
		r.Error = err.Error()
	}
	text, _ := json.Marshal(r)
	fmt.Printf("%s\n", text)
	return cmp.Or(err, os.WriteFile(*outputFlag, append(text, '\n'), 0o644))
}

// deleteTopics spares the next seed's brokers the partitions of the last.
func deleteTopics(ctx context.Context, b *testbed.Broker) error {
	client, err := testbed.NewProducer(b.Addresses...)
	if err != nil {
		return err
	}
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(ctx)
	if err == nil {
		_, err = kadm.NewClient(client).DeleteTopics(ctx, topics.Names()...)
	}
	return err
}

func chooseByName[T any](names []string, all []T, nameOf func(T) string) (chosen []T, err error) {
	var known []string
	for _, item := range all {
		known = append(known, nameOf(item))
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
