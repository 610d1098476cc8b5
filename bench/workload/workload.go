// Package workload lists the benchmark's queries, and computes the result that each must give
// directly from the generator. Each engine has its own text for a workload, under the same name.
// Workloads are values and safe to share.
package workload

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/bench/digest"
	"github.com/sluice-sql/sluice/bench/nexmark"
)

// A Workload is a query over some of the sources. Its sink has the format of its sources.
type Workload struct {
	Name    string
	Sources []nexmark.Source
	digest.Layout
	// MinBids is how many bids give the query the state that it is meant to have.
	MinBids int64
	// MemoryBytes replaces the usual budget for state if it is not zero.
	MemoryBytes int64
	// Stages is the number of sinks that it writes before the last.
	Stages int
	// Reference returns the right result.
	Reference func(nexmark.Data) digest.Digest
}

// Events returns how many events of d the workload reads.
func (w Workload) Events(d nexmark.Data) (n int64) {
	for _, s := range w.Sources {
		n += d.Count(s)
	}
	return n
}

var (
	bids            = []nexmark.Source{nexmark.Bids}
	bidsAndPersons  = []nexmark.Source{nexmark.Bids, nexmark.Persons}
	bidsAndAuctions = []nexmark.Source{nexmark.Bids, nexmark.Auctions}
	sellers         = []nexmark.Source{nexmark.Auctions, nexmark.Persons}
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
	Suites = []Suite{{"general", General}, {"nexmark", Nexmark}}
	All    = slices.Concat(General, Nexmark)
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
	{Name: "group-by-many-keys", Sources: bids, Layout: table(totalsColumns), Reference: groupBy(visitor), MinBids: nexmark.Visitors},
	{Name: "group-by-large-state", Sources: bids, Layout: table("bids total note$"), Reference: largeState, MinBids: 3 * nexmark.Devices, MemoryBytes: 64 << 20},
	{Name: "tumbling", Sources: bids, Layout: windows, Reference: timeWindows(bidder, 10_000, totals.addTo)},
	{Name: "hopping", Sources: bids, Layout: windows, Reference: timeWindows(auction, 2000, totals.addTo)},
	{Name: "session", Sources: bids, Layout: windows, Reference: sessions(500, totals.addTo)},
	{Name: "emit-final", Sources: bids, Layout: stream(windowColumns), Reference: timeWindows(bidder, 10_000, totals.addTo)},
	{Name: "pipeline", Sources: bidsAndPersons, Layout: table(totalsColumns), Reference: pipeline, Stages: 2},
	{Name: "projection-avro", Sources: bids, Layout: layout(digest.Stream, nexmark.Avro, convertedColumns), Reference: wholeProjection},
	{Name: "enrichment-avro", Sources: bidsAndPersons, Layout: layout(digest.Stream, nexmark.Avro, enrichedColumns), Reference: enrichment},
	{Name: "projection-protobuf", Sources: bids, Layout: layout(digest.Stream, nexmark.Protobuf, convertedColumns), Reference: wholeProjection},
	{Name: "enrichment-protobuf", Sources: bidsAndPersons, Layout: layout(digest.Stream, nexmark.Protobuf, enrichedColumns), Reference: enrichment},
	{Name: "projection-wide", Sources: bids, Layout: layout(digest.Stream, nexmark.Wide, "id auction euros country$"), Reference: wideProjection},
	{Name: "enrichment-wide", Sources: bidsAndPersons, Layout: layout(digest.Stream, nexmark.Wide, "id price country$ name$ city$"), Reference: wideEnrichment},
}

var windows = layout(digest.Windows, nexmark.JSON, windowColumns)

func stream(columns string) digest.Layout { return layout(digest.Stream, nexmark.JSON, columns) }

func table(columns string) digest.Layout { return layout(digest.Table, nexmark.JSON, columns) }

func layout(kind digest.Kind, format nexmark.Format, values string) digest.Layout {
	return digest.Layout{Kind: kind, Format: format, Columns: columns(values)}
}

// columns takes names, with a $ after those that hold text.
func columns(names string) (list []digest.Column) {
	for column := range strings.FieldsSeq(names) {
		name, text := strings.CutSuffix(column, "$")
		list = append(list, digest.Column{Name: name, Text: text})
	}
	return list
}
