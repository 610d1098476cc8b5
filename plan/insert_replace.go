package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// An INSERT INTO ... SELECT has no name to say OR REPLACE of. It stands for the running query
// that has its QUERY_ID or its text, so a script that is run again writes no record twice.

// StoredInsert returns the statement of a query that INSERT INTO ... SELECT started, and nil for any other.
func StoredInsert(query *pb.Query) *syntax.InsertSelect {
	if !strings.HasPrefix(query.GetStatement(), "INSERT") {
		return nil
	}
	parsed, _ := syntax.Parse(query.GetStatement(), nil)
	stored, _ := parsed.(*syntax.InsertSelect)
	return stored
}

// InsertIdentity returns a statement's QUERY_ID, which may be empty, and a text that is the same for all that define the same query.
func InsertIdentity(s *syntax.InsertSelect) (id, text string) {
	with, _ := checkWith(s.With, insertInto) // Compiling it reports a mistake.
	query := *s.Query
	if query.Emit != nil && !query.Emit.Final {
		query.Emit = nil
	}
	return strings.ToUpper(with.text(queryID)), insertStatement(&syntax.InsertSelect{Target: s.Target, Query: &query}, without(with, []string{queryID}))
}

// RunningInsert returns the query that a statement stands for, or nil if it would start one.
// Two statements with the same text are two queries only if each has a QUERY_ID of its own.
func RunningInsert(catalog *pb.Catalog, s *syntax.InsertSelect) *pb.Query {
	id, text := InsertIdentity(s)
	queries := catalog.GetQueries()
	if query := cmp.Or(queries[s.Replaces], queries[id]); query != nil {
		return query
	}
	var unnamed, named *pb.Query
	for _, key := range sortedKeys(queries) {
		if queries[key].GetSink() != s.Target.Value {
			continue
		}
		for _, version := range Versions(queries[key]) {
			stored := StoredInsert(version)
			if stored == nil {
				continue
			}
			switch storedID, storedText := InsertIdentity(stored); {
			case id != "" && storedID == id: // It was given the QUERY_ID after it started.
				return queries[key]
			case storedText == text && storedID == "":
				unnamed = cmp.Or(unnamed, queries[key])
			case storedText == text && id == "":
				named = cmp.Or(named, queries[key])
			}
		}
	}
	return cmp.Or(unnamed, named)
}

// replaceInsert has an INSERT INTO ... SELECT take the place of old.
func (c *compiler) replaceInsert(ctx context.Context, s *syntax.InsertSelect, old *pb.Query, how replacing) (*Change, error) {
	with, err := checkWith(s.With, insertInto)
	if err != nil {
		return nil, err
	}
	if old.GetSink() != s.Target.Value {
		return nil, syntax.Errorf(with.at(s.Target, queryID), "there is already a query with the id %s, which inserts into %s", old.GetId(), syntax.QuoteName(old.GetSink())).
			Suggest("TERMINATE it first, or choose another id")
	}
	before, err := storedWith(old)
	if err != nil {
		return nil, err
	}
	if with[queryID] == nil && before[queryID] != nil {
		with[queryID] = before[queryID]
	}
	if moved := with.inheritStart(before); moved != "" && how == inPlace {
		return nil, syntax.Errorf(s.Target, "cannot replace query %s: it keeps its position, so %s cannot change", old.GetId(), moved).
			Suggest("remove the START_ properties, or TERMINATE %s first to start again from there with empty state", old.GetId())
	}
	if how == inPlace {
		return c.replaceInsertInPlace(ctx, s, with, old)
	}
	in, err := c.bindInsert(ctx, s, with, nil)
	if err != nil {
		return nil, err
	}
	if next := old.GetRebuild().GetNext(); how != onRequest && next != nil && c.runsAs(next, s, in) {
		return alreadyRebuilding(old), nil
	}
	plan, err := in.newPlan()
	if err != nil {
		return nil, err
	}
	next := c.nextVersion(old, insertStatement(s, with), plan, in.bound)
	return in.change, c.startRebuild(ctx, in.change, old, next, rebuildRequest{at: s.Target, query: s.Query, with: with, requested: how == onRequest})
}

func (c *compiler) replaceInsertInPlace(ctx context.Context, s *syntax.InsertSelect, with withList, old *pb.Query) (*Change, error) {
	in, err := c.bindInsert(ctx, s, with, old.GetPlan())
	if err != nil {
		return nil, err
	}
	if c.runsAs(old, s, in) {
		return c.keepRunning(old, unchanged("Query %s already inserts this into %s", old.GetId(), describe(in.target))), nil
	}
	plan, unfilled, err := planReplacement(in.bound, old.GetPlan(), in.sink(), in.settings)
	if err != nil {
		return nil, syntax.Errorf(s.Target, "%w", err).Suggest("TERMINATE %s first, or choose another QUERY_ID", old.GetId())
	}
	change := in.change
	if err := c.acceptUnfilled(s.Target, with, change, unfilled); err != nil {
		return nil, err
	}
	c.putReplacement(change, old, insertStatement(s, with), plan, in.bound)
	change.Effect, change.Message = pb.Effect_EFFECT_IN_PLACE, fmt.Sprintf("Replaced query %s, which inserts into %s", old.GetId(), describe(in.target))
	c.warnOfLetterLoop(change, in.target)
	return change, with.finishPlan(plan)
}

// runsAs reports whether a version of a query is what a statement would give.
func (c *compiler) runsAs(version *pb.Query, s *syntax.InsertSelect, in *insertion) bool {
	id, text := InsertIdentity(&syntax.InsertSelect{Target: s.Target, Query: s.Query, With: in.with.overriding(nil)})
	storedID, storedText := InsertIdentity(StoredInsert(version))
	_, sink := plannode.SinkOf(version.GetPlan())
	sameField := func(a, b *pb.Field) bool { return proto.Equal(a, b) }
	return id == storedID && text == storedText && in.change.CreateTopics == nil &&
		slices.EqualFunc(sink.GetSink().GetTopic().GetValue().GetColumns(), valueSide.fields(in.target.GetColumns()), sameField) &&
		sameSettings(version.GetPlan(), in.settings) && sameDefinitions(version, in.bound) && c.hasCurrentEncodings(version.GetPlan()) &&
		len(NarrowReads(c.catalog, version)) == 0
}
