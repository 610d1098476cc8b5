package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/message"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A rebuild is planned here as a second version of a query, inside the first. Package coordinator/rebuild carries it out.

const onChange = "ON_CHANGE"

// replacing says how a statement may change what is already defined.
type replacing uint8

const (
	inPlace replacing = iota
	byRebuild
	// onRequest is byRebuild for a REBUILD statement, which rebuilds even what is unchanged.
	onRequest
)

// replaceOrRebuild compiles a statement to change its query in place, or else to rebuild it if its WITH list allows that.
func replaceOrRebuild(with withList, compile func(replacing) (*Change, error)) (*Change, error) {
	change, err := compile(inPlace)
	refusal, refused := errors.AsType[*syntax.Error](err)
	if !refused {
		return change, err
	}
	change, err = compile(byRebuild)
	switch {
	case with.text(onChange) == "rebuild":
		if err == nil && change.Effect == pb.Effect_EFFECT_REBUILD {
			_, change.Why, _ = strings.Cut(refusal.Message, ": ") // Its first words only say that it cannot be replaced.
		}
		return change, err
	case err == nil && change.Effect == pb.Effect_EFFECT_UNCHANGED:
		return change, nil // It is the rebuild that is under way.
	case err == nil || errors.Is(err, errInputRemoved):
		return nil, refusal.Suggest("add %s = 'rebuild' to WITH, to build the new version in the background and then switch to it", onChange)
	}
	return nil, refusal
}

// rebuildQuery has the definition's query, which is bound afresh, take the place of old once it has caught up.
func (d *definition) rebuildQuery(ctx context.Context, old *pb.Query, bound *bind.Query, settings *pb.QuerySettings) (*Change, error) {
	d.source.QueryId = old.GetId()
	pending := old.GetRebuild()
	sameQuery := proto.Equal(d.source, pending.GetSource()) && sameDefinitions(pending.GetNext(), bound)
	if d.replacing != onRequest && sameQuery && proto.Equal(settings, pending.GetNext().GetPlan().GetSettings()) {
		return alreadyRebuilding(old), nil
	}
	if err := d.checkNotRead(bound.Sources); err != nil {
		return nil, err
	}
	if d.source.GetTable() || !sameColumns(d.replaced, d.source) {
		if err := d.checkSoleWriter(); err != nil {
			return nil, err
		}
	}
	plan := planPersistent(bound, d.sink(), settings, d.statement.Joined || writesEveryUpdate(old.GetPlan()))
	if err := d.with.finishPlan(plan); err != nil {
		return nil, err
	}
	next := d.nextVersion(old, d.source.GetStatement(), plan, bound)
	if d.with[existingRows] != nil {
		next.KeepsRows = d.with.text(existingRows) == "keep"
	}
	d.change.Catalog.PutSources = nil
	request := rebuildRequest{at: d.statement.Name, query: d.statement.As, with: d.with, source: d.source, requested: d.replacing == onRequest}
	if err := d.startRebuild(ctx, d.change, old, next, request); err != nil {
		return nil, err
	}
	d.change.warnOfLoop(bound.Sources, d.source)
	d.warnOfLetterLoop(d.change, d.source)
	return d.change, d.registerSchemas(ctx, true)
}

func alreadyRebuilding(query *pb.Query) *Change {
	change := unchanged("Query %s is already being rebuilt with this definition", query.GetId())
	change.QueryID = query.GetId()
	return change
}

// keepRunning answers a statement that asks for a query, which may be nil, as it runs. That ends the rebuild for another definition.
func (c *compiler) keepRunning(query *pb.Query, same *Change) *Change {
	if query.GetRebuild() != nil && !query.GetRebuild().GetRequested() {
		change := c.cancelRebuild(query)
		change.Effect = pb.Effect_EFFECT_IN_PLACE
		return change
	}
	same.QueryID = query.GetId()
	return same
}

// nextVersion returns a query that is to take the place of old.
func (c *compiler) nextVersion(old *pb.Query, statement string, plan *pb.Plan, bound *bind.Query) *pb.Query {
	return &pb.Query{
		Id: old.GetId(), Uid: c.env.NewUID(), Statement: statement, Plan: plan, Sources: sourceNames(bound.Sources), Views: bound.Views, Sink: old.GetSink(),
		Properties: maps.Clone(c.settings.session), Functions: bound.Functions, Muted: true, KeepsRows: old.GetKeepsRows(),
	}
}

// rebuildRequest is what a statement says of a rebuild besides the new plan.
type rebuildRequest struct {
	// at is where errors point.
	at    syntax.Node
	query *syntax.Query
	with  withList
	// source is the sink's new definition, if it has one.
	source    *pb.Source
	requested bool
}

// startRebuild has a change begin to build next. That ends any earlier rebuild of old.
func (c *compiler) startRebuild(ctx context.Context, change *Change, old, next *pb.Query, r rebuildRequest) (err error) {
	if next.Takeover = newTakeover(next.GetPlan()); next.Takeover == nil {
		return syntax.Errorf(r.at, "cannot rebuild query %s: %s", old.GetId(), unplacedRows).Suggest("use a new name")
	}
	if err := checkHeldRows(old.GetPlan(), next.GetPlan()); err != nil {
		return syntax.Errorf(r.at, "cannot rebuild query %s: %w", old.GetId(), err).Suggest("use a new name")
	}
	if err := c.rebuildStart(ctx, change, old, next, r); err != nil {
		return err
	}
	query := message.ShallowCopy(old)
	query.Rebuild = &pb.Rebuild{Next: next, Source: r.source, Requested: r.requested}
	change.Catalog.PutQueries, change.QueryID, change.Effect = []*pb.Query{query}, old.GetId(), pb.Effect_EFFECT_REBUILD
	change.Message = fmt.Sprintf("Started to rebuild query %s, which goes on as it is until the new version has caught up", old.GetId())
	return nil
}

// checkHeldRows refuses a stream's new version that would not hold the same rows back at the cut as the old one.
func checkHeldRows(old, next *pb.Plan) error {
	deadlines := func(plan *pb.Plan) (all string) {
		for _, n := range plannode.EventPath(plan) {
			if join := n.GetStreamStreamJoin(); holdsResults(n) {
				all += fmt.Sprintln(join.GetBeforeMs(), join.GetAfterMs(), join.GetGraceMs(), n.GetOver().GetGraceMs(), n.GetAggregate().GetWindow().GetGraceMs())
			}
		}
		return all
	}
	switch before := deadlines(old); {
	case old.GetIdleTimeoutMs() > 0 && len(plannode.EventPath(old)) > 0:
		return errors.New("the new version cannot tell which rows IDLE_TIMEOUT has released, and would write them again")
	case before != "" && before != deadlines(next):
		return errors.New("it holds rows back for a grace period, and the new version would for another time, so some would come out twice or never")
	}
	return nil
}

// rebuild compiles REBUILD: the stored statement, with the settings that it was given, by today's planner.
func (c *compiler) rebuild(ctx context.Context, s *syntax.Rebuild) (*Change, error) {
	old, err := FindQuery(c.catalog, s.ID)
	if err != nil {
		return nil, err
	}
	if s.Cancel {
		return c.cancelRebuild(old), nil
	}
	with, err := checkWith(s.With, rebuildStatement)
	if err != nil {
		return nil, err
	}
	defined := old
	if old.GetRebuild() != nil {
		defined = old.GetRebuild().GetNext()
	}
	own := *c
	own.settings.session = defined.GetProperties()
	change, err := own.rebuildStored(ctx, old, defined.GetStatement(), with)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		mistake.Range = s.ID.Range // Its own place is in a text that the user has not sent.
	}
	return change, err
}

func (c *compiler) rebuildStored(ctx context.Context, old *pb.Query, statement string, given withList) (*Change, error) {
	parsed, _ := syntax.Parse(statement, nil)
	switch stored := parsed.(type) {
	case *syntax.InsertSelect:
		stored.With = given.overriding(stored.With)
		return c.replaceInsert(ctx, stored, old, onRequest)
	case *syntax.CreateSource:
		if stored.As == nil {
			source, change := c.catalog.GetSources()[stored.Name.Value], c.newChange()
			next := c.nextVersion(old, statement, planSourceTable(source, c.settings.query()), &bind.Query{Sources: []*pb.Source{source}})
			return change, c.startRebuild(ctx, change, old, next, rebuildRequest{at: stored.Name, with: given, requested: true})
		}
		stored.With = given.overriding(stored.With)
		return c.define(ctx, stored, onRequest)
	}
	return nil, fmt.Errorf("the stored statement of query %s cannot be read", old.GetId())
}

// overriding returns stored properties with these in their place. A new start replaces all of the old one.
func (w withList) overriding(stored []*syntax.Property) (merged []*syntax.Property) {
	for _, p := range stored {
		if name := p.Name.Value; w[name] == nil && (!w.hasStart() || !isStartProperty(name)) {
			merged = append(merged, p)
		}
	}
	for _, name := range sortedKeys(w) {
		merged = append(merged, w[name])
	}
	return merged
}

func (c *compiler) cancelRebuild(query *pb.Query) *Change {
	if query.GetRebuild() == nil {
		return nothingToDo("Query %s is not being rebuilt", query.GetId())
	}
	change := c.newChange()
	query = message.ShallowCopy(query)
	query.Rebuild = nil
	change.Catalog.PutQueries, change.QueryID = []*pb.Query{query}, query.GetId()
	change.Message = fmt.Sprintf("Cancelled the rebuild of query %s", query.GetId())
	return change
}

// Switch returns the change by which a query's next version takes its place.
func Switch(catalog *pb.Catalog, query *pb.Query) *pb.CatalogChange {
	next := message.ShallowCopy(query.GetRebuild().GetNext())
	next.Muted, next.Mark, next.Paused = false, nil, query.GetPaused()
	change := &pb.CatalogChange{BaseRevision: catalog.GetRevision(), PutQueries: []*pb.Query{next}}
	if source := query.GetRebuild().GetSource(); source != nil {
		source = proto.CloneOf(source)
		source.Topic.Partitions = max(source.Topic.Partitions, catalog.GetSources()[source.Name].GetTopic().GetPartitions())
		change.PutSources = []*pb.Source{source}
	}
	return change
}

// Versions returns a query, and its next version if one is being built.
func Versions(query *pb.Query) []*pb.Query {
	if next := query.GetRebuild().GetNext(); next != nil {
		return []*pb.Query{query, next}
	}
	return []*pb.Query{query}
}
