package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// transient compiles a SELECT that answers a client.
func (c *compiler) transient(ctx context.Context, q *syntax.Query) (Action, error) {
	options := c.bindOptions(bind.Push)
	if q.Emit == nil {
		options.Kind, options.Start = bind.Pull, bind.StartEarliest
		if bind.HasNoSource(q) {
			return c.answer(q, options)
		}
		bound, err := bind.Select(q, c.catalog, options)
		if err != nil {
			return nil, err
		}
		if bound.Lookup != nil {
			return c.pull(q, bound), nil
		}
	}
	bound, _, err := c.bindLive(ctx, q, options)
	if err != nil {
		return nil, err
	}
	var plan *pb.Plan
	var batch *pb.BatchPlan
	if bound.Batch {
		batch, plan = planBatch(bound, c.settings.query())
		if err := refuseScans(q, batch, plan, options); err != nil {
			return nil, err
		}
	} else {
		plan = planTransient(bound, c.settings.query())
	}
	uid := c.env.NewUID()
	query := &pb.Query{
		Id:         fmt.Sprintf("transient_%s_%s", firstName(q, bound), uid),
		Uid:        uid,
		Statement:  syntax.Format(q) + ";",
		Plan:       plan,
		Sources:    sourceNames(bound.Sources),
		Properties: c.settings.session,
	}
	if q.Emit != nil {
		// A push query has nowhere to show warnings.
		if _, err := c.fixStart(ctx, query, q, nil); err != nil {
			return nil, err
		}
	}
	return &Push{Query: query, Header: header(query.GetId(), q, bound), Bounded: q.Emit == nil, Summary: planSummary(bound), Batch: batch}, nil
}

// firstName returns the alias or name of a query's first source, for its id.
func firstName(q *syntax.Query, bound *bind.Query) string {
	if from := q.Selects[0].From; from != nil && from.Alias.Value != "" {
		return from.Alias.Value
	}
	if len(bound.Sources) == 0 {
		return "VALUES"
	}
	return bound.Sources[0].GetName()
}

// refuseScans finds a table of which a pull query would read every row, if the session forbids that.
func refuseScans(at syntax.Node, batch *pb.BatchPlan, plan *pb.Plan, options bind.Options) error {
	if !options.NoTableScan {
		return nil
	}
	var scanned string
	for _, step := range batch.Steps {
		if read := step.GetStored(); read.GetPlan().GetScan() && len(read.KeyTypes) == 0 {
			scanned = read.Source
		}
	}
	for _, fragment := range plan.Fragments {
		if leaf := fragment.Nodes[0]; leaf.Table {
			scanned = leaf.GetScan().Source
		}
	}
	if scanned == "" {
		return nil
	}
	return syntax.Errorf(at, "the query would scan all of %s, and table scans are switched off", syntax.QuoteName(scanned)).
		Suggest("look up a table that a query stores by its whole key, or SET 'ksql.query.pull.table.scan.enabled' = 'true'")
}

// PullID returns the id of a pull query on a table that starts now.
func PullID(now time.Time) string { return "query_" + strconv.FormatInt(now.UnixMilli(), 10) }

func (c *compiler) pull(q *syntax.Query, bound *bind.Query) *Pull {
	return &Pull{Plan: planPull(bound), Keys: bound.Keys, Header: header(PullID(c.env.Now()), q, bound)}
}

func header(id string, q *syntax.Query, bound *bind.Query) *pb.QueryHeader {
	h := &pb.QueryHeader{QueryId: id, Push: q.Emit != nil, Table: bound.Table}
	if q.Limit != nil {
		h.Limit = &q.Limit.Count
	}
	for i, column := range bound.Columns {
		h.Columns = append(h.Columns, &pb.Field{Name: column.GetName(), Type: column.GetType()})
		if isKey(column) {
			h.KeyColumns = append(h.KeyColumns, int32(i))
		}
	}
	return h
}

// bindLive binds a query that will read Kafka, against the partition counts
// that its topics have now. It also describes the leftmost source's topic.
func (c *compiler) bindLive(ctx context.Context, q *syntax.Query, options bind.Options) (*bind.Query, *TopicInfo, error) {
	bound, err := bind.Select(q, c.catalog, options)
	if err != nil {
		return nil, nil, err
	}
	var leftmost *TopicInfo
	grown := &pb.CatalogChange{BaseRevision: c.catalog.GetRevision()}
	for i, source := range bound.Sources {
		if slices.Contains(bound.Sources[:i], source) || options.Kind == bind.Pull && bind.IsStored(c.catalog, source) {
			continue
		}
		current, info, err := c.refresh(ctx, q, source)
		if err != nil {
			return nil, nil, err
		}
		if leftmost = cmp.Or(leftmost, info); current != source {
			grown.PutSources = append(grown.PutSources, current)
		}
	}
	if len(grown.GetPutSources()) == 0 {
		return bound, leftmost, nil
	}
	catalog, err := Apply(c.catalog, grown)
	if err != nil {
		return nil, nil, err
	}
	bound, err = bind.Select(q, catalog, options)
	return bound, leftmost, err
}

// refresh returns the source itself, or a copy if its topic's partition count has changed.
func (c *compiler) refresh(ctx context.Context, at syntax.Node, source *pb.Source) (*pb.Source, *TopicInfo, error) {
	info, err := c.describeTopic(ctx, source.GetTopic().GetName())
	switch {
	case err != nil:
		return nil, nil, err
	case info == nil:
		return nil, nil, syntax.Errorf(at, "topic %s, which holds %s, no longer exists", source.GetTopic().GetName(), describe(source))
	case info.Partitions != source.GetTopic().GetPartitions():
		source = proto.CloneOf(source)
		source.Topic.Partitions = info.Partitions
	}
	return source, info, nil
}

func (c *compiler) controlQuery(ctx context.Context, s *syntax.ControlQuery) (*Change, error) {
	// A SOURCE TABLE's query has no sink, and lives as long as the table.
	controllable := func(q *pb.Query) bool { return s.Verb != syntax.Terminate || q.GetSink() != "" }
	queries := c.queriesWhere(controllable)
	if !s.All {
		query, err := FindQuery(c.catalog, s.ID)
		if err != nil {
			return nil, err
		}
		if !controllable(query) {
			return nil, syntax.Errorf(s.ID, "query %s keeps a SOURCE TABLE up to date, so it cannot be terminated alone", query.GetId()).
				Suggest("drop the table")
		}
		queries = []*pb.Query{query}
	}
	change, pause := c.newChange(), s.Verb == syntax.Pause
	var ids []string
	for _, query := range queries {
		switch {
		case s.Verb == syntax.Terminate:
			change.Catalog.DropQueries = append(change.Catalog.DropQueries, query.GetId())
		case s.SkipLost || slices.ContainsFunc(Versions(query), func(version *pb.Query) bool { return version.GetPaused() != pause }):
			query = proto.CloneOf(query)
			for _, version := range Versions(query) {
				version.Paused = pause
			}
			change.Catalog.PutQueries = append(change.Catalog.PutQueries, query)
		default:
			continue
		}
		ids = append(ids, query.GetId())
	}
	if len(ids) == 0 {
		return nothingToDo("There is no query to %s", controlWords[s.Verb].present), nil
	}
	change.Message = controlWords[s.Verb].past + " " + counted("query", "queries", ids)
	if s.SkipLost {
		return change, c.skipLostInput(ctx, s, change)
	}
	return change, nil
}

var controlWords = map[syntax.ControlVerb]struct{ present, past string }{
	syntax.Terminate: {"terminate", "Terminated"},
	syntax.Pause:     {"pause", "Paused"},
	syntax.Resume:    {"resume", "Resumed"},
}
