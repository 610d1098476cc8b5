package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// The input is produced in epochs. Each is acknowledged before the next begins, and has the times of
// its own epochMs. So no event is more than epochMs out of order, however the partitions are read.
const (
	epochs  = 12
	epochMs = 10_000
	// firstTime is 2024-01-01, where epoch 1 starts. Epoch 0 has only the fixed tables.
	firstTime = 1_704_067_200_000

	// distinctInts is small, so that keys repeat and joins match.
	distinctInts = 12
)

var words = []string{"", "a", "ab", "Ab", "café", `it's "b"`}

// timing says how a source's records arrive, which decides the queries that have one right answer on it.
type timing int

const (
	// disordered is a stream whose events are shuffled within each epoch.
	disordered timing = iota
	// shuffled is a disordered stream of one partition, so that its order of arrival is certain.
	shuffled
	// ordered is a stream of one partition in order of time, whose keys all occur at its start.
	ordered
	// yearLong is a stream with a month in each epoch, shuffled within it. Only calendar windows read it.
	yearLong
	// scattered is a table with a key's versions in any partitions, some of which are written epochs late.
	scattered
	// changing is a table whose partitions are in order of time. A key appears, and changes its
	// partition, only as an epoch starts. So no event can be joined with a row from after its time.
	changing
	// steady is a changing table whose keys all appear at its start.
	steady
	// fixed is a table with a key's versions in any partitions, all older than the first event.
	fixed
	// watched is a changing table that is written with the streams, so that its changes can be joined like their events.
	watched
)

// source is a topic that the test writes, and the stream or table over it.
type source struct {
	relation
	timing     timing
	keyFormat  string
	partitions int
	records    []record
}

type record struct {
	epoch, partition int
	time             int64
	// values is nil for a delete.
	keys, values []any
	// These are the bytes in Kafka.
	key, value []byte
}

var (
	intKey    = []column{{"K", integer}}
	textKey   = []column{{"W", text}}
	pairKey   = []column{{"K", integer}, {"W", text}}
	allValues = []column{{"I", integer}, {"J", integer}, {"N", bigint}, {"F", double}, {"D", decimal}, {"S", text}, {"B", boolean}, {"TS", timestamp}}
)

// newSources makes a round's input. Their names start with the prefix.
func newSources(r random, prefix string) (sources []*source) {
	add := func(name string, timing timing, keys []column) {
		s := &source{timing: timing, keyFormat: "JSON", partitions: 1 + r.IntN(4)}
		s.relation = relation{from: prefix + name, reference: prefix + name, table: timing >= scattered, stored: true, ordered: timing == ordered, keys: keys, values: allValues}
		if len(keys) == 1 && r.chance(40) {
			s.keyFormat = "KAFKA"
		}
		switch timing {
		case disordered:
			s.addEvents(r, timeIn)
		case shuffled:
			s.partitions = 1
			s.addEvents(r, timeIn)
		case yearLong:
			s.addEvents(r, timeInMonth)
		case ordered:
			s.partitions = 1
			s.addOrderedEvents(r)
		case scattered, fixed:
			s.addScatteredVersions(r)
		case changing, steady, watched:
			s.history = s.reference + "_history"
			s.addOrderedVersions(r)
		}
		sources = append(sources, s)
	}
	add("EVENTS", disordered, intKey)
	add("EVENTS_BY_WORD", disordered, textKey)
	add("EVENTS_BY_PAIR", disordered, pairKey)
	add("ORDERED", ordered, intKey)
	add("SCATTERED", scattered, intKey)
	add("SCATTERED_PAIRS", scattered, pairKey)
	add("CHANGING", changing, intKey)
	add("CHANGING_PAIRS", changing, pairKey)
	add("STEADY", steady, intKey)
	add("STEADY_PAIRS", steady, pairKey)
	add("FIXED_A", fixed, intKey)
	add("FIXED_B", fixed, intKey)
	add("FIXED_PAIRS", fixed, pairKey)
	add("WATCHED", watched, intKey)
	add("WATCHED_PAIRS", watched, pairKey)
	add("YEAR_LONG", yearLong, intKey)
	add("SHUFFLED", shuffled, intKey)
	return sources
}

func (s *source) declaration() string {
	kind, mark := "STREAM", "KEY"
	if s.table {
		kind, mark = "TABLE", "PRIMARY KEY"
	}
	return fmt.Sprintf("CREATE %s %s (%s, %s) WITH (KAFKA_TOPIC = '%[2]s', KEY_FORMAT = '%[5]s', VALUE_FORMAT = 'JSON', PARTITIONS = %d);", kind, s.from,
		join(s.keys, ", ", func(c column) string { return c.definition() + " " + mark }), join(s.values, ", ", column.definition), s.keyFormat, s.partitions)
}

func (c column) definition() string { return c.name + " " + string(c.of) }

func epochStart(epoch int) int64 { return firstTime + int64(epoch-1)*epochMs }

// timeIn favours half seconds and their neighbours, to hit ties and the bounds of windows.
func timeIn(r random, epoch int) int64 {
	return epochStart(epoch) + r.Int64N(epochMs/500)*500 + pick[int64](r, 0, 0, 0, 1, 499)
}

// timeInMonth is a time in 2023. It favours the days on which months end and clocks change, and the edges of half hours.
func timeInMonth(r random, month int) int64 {
	day := time.Date(2023, time.Month(month), pick(r, 1, 2, 3, 5, 12, 26, 29), 0, 0, 0, 0, time.UTC)
	return day.Add(time.Duration(r.IntN(96)-30)*30*time.Minute).UnixMilli() - pick[int64](r, 0, 0, 1)
}

func randomValue(r random, of sqlType) any {
	switch of {
	case integer:
		return r.IntN(distinctInts)
	case bigint:
		return pick(r, r.Int64N(20)-5, r.Int64N(2e10)-1e10)
	case double:
		// Sums of quarters are exact in any order.
		return float64(r.IntN(200)-60) / 4
	case decimal:
		return json.Number(fmt.Sprintf("%.2f", float64(r.IntN(30_000)-10_000)/100))
	case text:
		return pick(r, words...)
	case boolean:
		return r.chance(60)
	}
	return pick(r, firstTime+r.Int64N(40)*3_600_001, timeInMonth(r, 1+r.IntN(12)))
}

func randomRow(r random, columns []column, nullPercent int) []any {
	row := make([]any, len(columns))
	for i, c := range columns {
		if !r.chance(nullPercent) {
			row[i] = randomValue(r, c.of)
		}
	}
	return row
}

// randomValues is now and then all NULL.
func (s *source) randomValues(r random) []any {
	if r.chance(2) {
		return make([]any, len(s.values))
	}
	return randomRow(r, s.values, 10)
}

// add spells a record as some producer would. With a negative partition, that producer also places it.
func (s *source) add(r random, added record) {
	added.key, added.value = spellKey(r, s, added.keys), spellObject(r, s.values, added.values)
	if added.partition < 0 {
		added.partition = place(r, added.key, s.partitions)
	}
	s.records = append(s.records, added)
}

func (s *source) addEvents(r random, timeIn func(r random, epoch int) int64) {
	for epoch := 1; epoch <= epochs; epoch++ {
		// A quiet epoch leaves partitions idle.
		for range pick(r, 0, 2, 15, 20, 30) {
			s.add(r, record{epoch: epoch, partition: -1, time: timeIn(r, epoch), keys: randomRow(r, s.keys, 5), values: s.randomValues(r)})
		}
	}
}

func (s *source) addOrderedEvents(r random) {
	const keys = distinctInts - 3
	for key := range keys {
		s.add(r, record{epoch: 1, time: firstTime, keys: []any{key}, values: s.randomValues(r)})
	}
	for epoch := 1; epoch <= epochs; epoch++ {
		for range r.IntN(20) {
			s.add(r, record{epoch: epoch, time: timeIn(r, epoch), keys: []any{r.IntN(keys)}, values: s.randomValues(r)})
		}
	}
	s.sortByTime()
}

func (s *source) sortByTime() {
	slices.SortStableFunc(s.records, func(a, b record) int { return cmp.Compare(a.time, b.time) })
}

// tableKeys leaves some keys out, for joins to miss.
func (s *source) tableKeys(r random) (keys [][]any) {
	for k := range distinctInts {
		if len(s.keys) == 1 && r.chance(90) {
			keys = append(keys, []any{k})
		}
		for _, word := range words {
			if len(s.keys) == 2 && r.chance(60) {
				keys = append(keys, []any{k, word})
			}
		}
	}
	return keys
}

func (s *source) addScatteredVersions(r random) {
	keys, delays := s.tableKeys(r), r.Perm(s.partitions)
	const versions = 120
	for i := range versions {
		version := record{partition: -1, time: firstTime - versions + int64(i), keys: pick(r, keys...)}
		if r.chance(85) {
			version.values = s.randomValues(r)
		}
		if s.add(r, version); s.timing == scattered {
			added := &s.records[i]
			added.time = firstTime + int64(i)*epochs*epochMs/versions
			added.epoch = min(1+i*epochs/versions+delays[added.partition], epochs)
		}
	}
}

func (s *source) addOrderedVersions(r random) {
	deletePercent := 20
	if s.timing == steady {
		deletePercent = 5
	}
	for _, key := range s.tableKeys(r) {
		exists := false
		for epoch := 1; epoch <= epochs; epoch++ {
			version := record{epoch: epoch, partition: place(r, spellKey(r, s, key), s.partitions), time: epochStart(epoch), keys: key}
			if !exists && (s.timing == steady && epoch == 1 || s.timing != steady && r.chance(50)) {
				version.values, exists = s.randomValues(r), true
				s.add(r, version)
			}
			for exists && r.chance(40/len(s.keys)) {
				if version.time += 500 * (1 + r.Int64N(10)); version.time >= epochStart(epoch+1) {
					break
				}
				if version.values = s.randomValues(r); r.chance(deletePercent) {
					version.values, exists = nil, false
				}
				s.add(r, version)
			}
		}
	}
	s.sortByTime()
}
