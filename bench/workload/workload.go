// Package workload lists the benchmark's queries, and computes the result that each must give
// directly from the generator. Each engine has its own text for a workload, under the same name.
// Workloads are values and safe to share.
package workload

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
)

// A Workload is a query over some of the sources. Its sink has the format of its sources.
type Workload struct {
	Name    string
	Sources []dataset.Source
	digest.Layout
	// MinEvents is how many events of its first source give the query the state that it is meant to have.
	MinEvents int64
	// MemoryBytes replaces the usual budget for state if it is not zero.
	MemoryBytes int64
	// Stages is the number of sinks that it writes before the last.
	Stages int
	// Sinks is the number of its queries, if there are several side by side. Each has a sink of the same layout.
	Sinks int
	// Reference returns the right result.
	Reference func(dataset.Data) digest.Digest
}

// Events returns how many events of d the workload reads.
func (w Workload) Events(d dataset.Data) (n int64) {
	for _, s := range w.Sources {
		n += d.Count(s)
	}
	return n
}

var (
	bids            = []dataset.Source{dataset.Bids}
	bidsAndPersons  = []dataset.Source{dataset.Bids, dataset.Persons}
	bidsAndAuctions = []dataset.Source{dataset.Bids, dataset.Auctions}
	sellers         = []dataset.Source{dataset.Auctions, dataset.Persons}
)

const (
	convertedColumns = "id auction euros ts"
	enrichedColumns  = "id auction price name$ city$"
	totalsColumns    = "bids total highest"
	windowColumns    = "since " + totalsColumns
)

// A Suite is a set of workloads whose figures are averaged together.
type Suite struct {
	Name      string
	Workloads []Workload
}

// Suites and All hold the workloads in the order of the report.
var (
	Suites = []Suite{{"general", General}, {"nexmark", Nexmark}, {"shop", Shop}}
	All    = slices.Concat(General, Nexmark, Shop)
)

// General holds the workloads that every engine can run, on each kind of operator and format.
var General = []Workload{
	{Name: "pass-through", Sources: bids, Layout: stream("id auction price visitor device ts channel$ url$ extra$"), Reference: passThrough},
	{Name: "projection", Sources: bids, Layout: stream(convertedColumns), Reference: projection},
	{Name: "filter", Sources: bids, Layout: stream("id auction price"), Reference: filter},
	{Name: "strings", Sources: bids, Layout: stream("id label$ folder$ page$ host$"), Reference: parsedURLs},
	{Name: "enrichment", Sources: bidsAndPersons, Layout: stream(enrichedColumns), Reference: enrichment},
	{Name: "enrichment-shuffle", Sources: bidsAndAuctions, Layout: stream("id price category item$"), Reference: enrichmentByAuction},
	{Name: "window-join", Sources: bidsAndPersons, Layout: stream(enrichedColumns), Reference: windowJoin},
	{Name: "table-join", Sources: bidsAndPersons, Layout: table(enrichedColumns), Reference: tableJoin},
	{Name: "foreign-key-join", Sources: sellers, Layout: table("item$ category name$ city$"), Reference: foreignKeyJoin},
	{Name: "group-by", Sources: bids, Layout: table(totalsColumns), Reference: groupBy(auction)},
	{Name: "group-by-many-keys", Sources: bids, Layout: table(totalsColumns), Reference: groupBy(visitor), MinEvents: dataset.Visitors},
	{Name: "group-by-large-state", Sources: bids, Layout: table("bids total note$"), Reference: largeState, MinEvents: 3 * dataset.Devices, MemoryBytes: 64 << 20},
	{Name: "tumbling", Sources: bids, Layout: windows, Reference: timeWindows(bidder, 10_000, totals.addTo)},
	{Name: "hopping", Sources: bids, Layout: windows, Reference: timeWindows(auction, 2000, totals.addTo)},
	{Name: "session", Sources: bids, Layout: windows, Reference: sessions(500, totals.addTo)},
	{Name: "emit-final", Sources: bids, Layout: stream(windowColumns), Reference: timeWindows(bidder, 10_000, totals.addTo)},
	{Name: "pipeline", Sources: bidsAndPersons, Layout: table(totalsColumns), Reference: pipeline, Stages: 2},
	{Name: "projection-avro", Sources: bids, Layout: layout(digest.Stream, dataset.Avro, convertedColumns), Reference: wholeProjection},
	{Name: "enrichment-avro", Sources: bidsAndPersons, Layout: layout(digest.Stream, dataset.Avro, enrichedColumns), Reference: enrichment},
	{Name: "projection-protobuf", Sources: bids, Layout: layout(digest.Stream, dataset.Protobuf, convertedColumns), Reference: wholeProjection},
	{Name: "enrichment-protobuf", Sources: bidsAndPersons, Layout: layout(digest.Stream, dataset.Protobuf, enrichedColumns), Reference: enrichment},
	{Name: "projection-wide", Sources: bids, Layout: layout(digest.Stream, dataset.Wide, "id auction euros country$"), Reference: wideProjection},
	{Name: "enrichment-wide", Sources: bidsAndPersons, Layout: layout(digest.Stream, dataset.Wide, "id price country$ name$ city$"), Reference: wideEnrichment},
}

var windows = layout(digest.Windows, dataset.JSON, windowColumns)

func stream(columns string) digest.Layout { return layout(digest.Stream, dataset.JSON, columns) }

func table(columns string) digest.Layout { return layout(digest.Table, dataset.JSON, columns) }

func layout(kind digest.Kind, format dataset.Format, values string) digest.Layout {
	return digest.Layout{Kind: kind, Format: format, Columns: columns(values)}
}

// columns takes names, with a $ after those that hold text and a * after doubles, arrays and objects.
func columns(names string) (list []digest.Column) {
	for column := range strings.FieldsSeq(names) {
		name, text := strings.CutSuffix(column, "$")
		name, nested := strings.CutSuffix(name, "*")
		list = append(list, digest.Column{Name: name, Text: text, Nested: nested})
	}
	return list
}
