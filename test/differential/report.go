package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// tally counts queries. The reference's result is not empty for withRows of them.
type tally struct{ queries, withRows int }

// report sums up the rounds.
type report struct {
	total                   tally
	kinds                   map[string]tally
	rows, pipelines, failed int
}

func (t tally) plus(queries, rows int) tally {
	return tally{t.queries + queries, t.withRows + queries*min(rows, 1)}
}

func (t tally) percentWithRows() int { return 100 * t.withRows / max(t.queries, 1) }

func (rep *report) add(r *round) {
	for _, p := range r.pipelines {
		if rep.pipelines++; len(p.faults) > 0 {
			rep.failed++
		}
		for _, q := range p.all() {
			rows := len(r.expected[q.from])
			rep.rows += rows
			rep.total = rep.total.plus(q.writers(), rows)
			for _, kind := range append(q.kinds, "input: "+starts[p.start]) {
				rep.kinds[kind] = rep.kinds[kind].plus(q.writers(), rows)
			}
		}
	}
}

func (rep *report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-40s %8s %10s\n", "Kind", "Queries", "With rows")
	for _, kind := range slices.Sorted(maps.Keys(rep.kinds)) {
		fmt.Fprintf(&b, "%-40s %8d %9d%%\n", kind, rep.kinds[kind].queries, rep.kinds[kind].percentWithRows())
	}
	fmt.Fprintf(&b, "%d queries, %d%% of them with rows, %d rows in all. %d of %d pipelines disagree.",
		rep.total.queries, rep.total.percentWithRows(), rep.rows, rep.failed, rep.pipelines)
	return b.String()
}

// err also fails a run whose agreement would mean little.
func (rep *report) err() error {
	const enoughToJudge, leastPercentWithRows = 100, 75
	switch {
	case rep.failed > 0:
		return errors.New("there are pipelines that disagree with the reference")
	case rep.total.queries >= enoughToJudge && rep.total.percentWithRows() < leastPercentWithRows:
		return errors.New("too few queries have any result")
	}
	return nil
}

// explain describes a pipeline's faults, and writes its input and its SQL in both dialects to dir.
func (r *round) explain(p *pipeline, dir string) (string, error) {
	sql := join(p.all(), "\n", (*query).statements) + join(p.pulls, "", func(q *query) string { return q.sql + ";" })
	sources := filter(r.sources, func(s *source) bool { return strings.Contains(sql, s.from+" ") || strings.Contains(sql, s.from+")") })
	declarations := join(sources, "\n", (*source).declaration)
	input := join(sources, "", func(s *source) string {
		return join(s.records, "", func(r record) string {
			return fmt.Sprintf("%s\t%d\t%d\t%d\t%#q\t%s\n", s.from, r.epoch, r.partition, r.time, r.key, r.value)
		})
	})
	stem := filepath.Join(dir, p.id)
	err := errors.Join(
		os.WriteFile(stem+".sluice.sql", []byte(declarations+"\n"+sql+"\n"), 0o644),
		os.WriteFile(stem+".duckdb.sql", []byte(referenceScript(sources, p)), 0o644),
		os.WriteFile(stem+".input.tsv", []byte("topic\tepoch\tpartition\ttime\tkey\tvalue\n"+input), 0o644))
	return fmt.Sprintf("\nPipeline %s (%s):\n%s\n%s\nIts input, its sources and the reference's SQL are in %s.*\nTo replay it: make test-differential SEED=%d PIPELINE=%[1]s\n",
		p.id, starts[p.start], sql, strings.Join(p.faults, "\n"), stem, r.seed), err
}
