// Package bind turns a parsed SELECT into a tree of logical operators. It resolves names,
// decides what the keys are and applies the dialect's rules. Type rules are those of package expr.
//
// A user's mistake is a *syntax.Error. Nothing here changes the catalog, so that may be shared. A Query may not,
// and nor may a syntax tree with a parameter in LIMIT or OFFSET, which gets its count.
package bind

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/logical"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Kind tells how a query runs.
type Kind uint8

// The kinds of query.
const (
	Persistent Kind = iota // writes a topic
	Push                   // sends its changes to a client
	Pull                   // reads what is there now
)

// Start tells where a new query starts to read, as auto.offset.reset does.
type Start uint8

// The places to start.
const (
	StartDefault Start = iota // streams at their end, tables at their beginning
	StartEarliest
	StartLatest
)

// Options are what a statement and its session add to a SELECT. The zero value has every feature on.
type Options struct {
	Kind       Kind
	Start      Start
	Parameters []*pb.Value
	// ParameterTypes takes their place in a statement that is only described. Binding fills in those that are nil, where it can tell.
	ParameterTypes []*types.Type
	// Expressions are the settings of a pull query on a table.
	Expressions *pb.ExprSettings
	// Target has the columns that INSERT INTO writes. Number literals adapt to its DECIMAL ones.
	Target []*pb.Column
	// WritesStream is set if a persistent query's result must be a stream.
	WritesStream bool
	// Replaced is the plan of the running query that this one replaces, if any.
	Replaced *pb.Plan

	NoLambdas    bool // ksql.lambdas.enabled
	NoEmitFinal  bool // ksql.suppress.enabled
	NoPull       bool // ksql.pull.queries.enable
	NoStreamPull bool // ksql.query.pull.stream.enabled
	NoTableScan  bool // ksql.query.pull.table.scan.enabled
	NoRangeScan  bool // ksql.query.pull.range.scan.enabled
	NoPullLimit  bool // ksql.query.pull.limit.clause.enabled
}

// Query is a bound SELECT.
type Query struct {
	// Columns are the result. A persistent query has its keys first, and no window bounds.
	// Other queries keep the order of SELECT, and mark keys only in a table.
	Columns []*pb.Column
	// Headers are those that a persistent query writes. Root gives their values after the columns.
	Headers []*pb.SinkHeader
	// Table is set if the result is a table, or a pull query reads only one.
	Table bool
	// Window is set if the result's keys are windowed.
	Window *pb.Window
	// Sources are those read, leftmost first.
	Sources []*pb.Source
	// Views are those read, each after those that it reads.
	Views []*pb.View
	// Functions are the user's that it calls, each after those that it calls.
	Functions []*pb.Function
	// Rekeyed is set if the keys are not those of the leftmost source.
	Rekeyed bool
	// CombinedKey is set if a general join, UNION, DISTINCT or a top-N has put the keys together, and NullableKey if some of them may be NULL.
	CombinedKey, NullableKey bool
	// Keys is set for a pull query on a table whose parameters only say which keys to look up.
	Keys *KeyTemplate

	// Root gives the result, and has no Sink or Deliver yet.
	Root *logical.Node
	// Limit, if set, is how many of Root's rows a client gets.
	Limit *int64
	// offset is the rows to skip first, which takes a Summary.
	offset int64
	// Batch is set for a pull query that needs package rewrite's Batch. It has no Lookup or Summary.
	Batch bool
	// Lookup says which stored rows a pull query on a table reads. It has no fragment or summary yet.
	Lookup *pb.PullPlan
	// Summary is set if a pull query groups or orders. Root then gives the rows for that, not the result.
	Summary *logical.Summary
}
