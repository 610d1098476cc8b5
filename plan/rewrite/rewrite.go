// Package rewrite turns a bound query into one that workers can run, and run fast.
//
// Apply runs the passes below once each, in order. They change the tree in
// place, so the caller must own it. None of them can fail. They learn what an
// operator needs and allows from the methods of logical.Operator.
package rewrite

import (
	"github.com/sluice-sql/sluice/plan/logical"
)

// Options are what the passes need to know beside the tree.
type Options struct {
	// MergeUpdates is set if a table's updates may be merged per key.
	MergeUpdates bool
	// EveryUpdate is set if another query will join a stream with the result, a table.
	EveryUpdate bool
	// WholeAggregates keeps aggregates from being split around their shuffles.
	WholeAggregates bool
	// Queryable is set if pull queries must be able to read the result, a table.
	Queryable bool
	// EarlierFilters is not nil if the plan replaces a running one. It has that plan's conditions, as logical.Text spells them.
	EarlierFilters map[string]bool
	// EarlierLookups names the columns that each of its stream-table joins stores, in the order of logical.Transform.
	EarlierLookups [][]string
	// Version1 is set if that plan has version 1, whose shape the new one must keep.
	Version1 bool
}

type pass func(root *logical.Node, options Options) *logical.Node

var passes = []pass{
	foldConstants,
	pushFilters,   // before there are shuffles, so filters end up below those too
	placeLatest,   // before placeState, so only the versions that count are stored
	hoistVolatile, // before placeState, which stores what it computes
	skipOrigins,   // before placeState, so the join itself retracts
	markBestRows,  // before placeState, which then needs no second store for them
	placeState,    // before there are shuffles, since stores need them
	markFinalInputs,
	forgetClosedWindows, // after placeState, whose stores take the windows' retention as it was written
	placeShuffles,
	aggregatePartials, // splits the aggregates that placeShuffles put behind a shuffle
	keepLookups,
	pruneColumns,     // after every pass that adds a reader of columns
	mergeProjections, // tidies what pruneColumns left
}

// Apply runs every pass and returns the new root.
func Apply(root *logical.Node, options Options) *logical.Node {
	chosen := passes
	if options.Version1 {
		chosen = version1Passes
	}
	for _, run := range chosen {
		root = run(root, options)
	}
	return root
}
