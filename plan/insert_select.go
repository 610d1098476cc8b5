package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const queryID = "QUERY_ID"

// insertion is an INSERT INTO ... SELECT that has been bound, with all that its plan needs.
type insertion struct {
	with     withList
	target   *pb.Source
	bound    *bind.Query
	settings *pb.QuerySettings
	// change has the topics and schemas that the query needs.
	change *Change
}

func (in *insertion) sink() *pb.Sink { return &pb.Sink{Topic: in.target.GetTopic()} }

// newPlan plans the query to start with no state.
func (in *insertion) newPlan() (*pb.Plan, error) {
	plan := planPersistent(in.bound, in.sink(), in.settings, false)
	return plan, in.with.finishPlan(plan)
}

func (c *compiler) insertSelect(ctx context.Context, s *syntax.InsertSelect) (*Change, error) {
	with, err := checkWith(s.With, insertInto)
	if err != nil {
		return nil, err
	}
	id := ""
	if p := with[queryID]; p != nil {
		if id, err = chosenQueryID(p.Value); err != nil {
			return nil, err
		}
	}
	if old := RunningInsert(c.catalog, s); old != nil {
		return replaceOrRebuild(with, func(how replacing) (*Change, error) { return c.replaceInsert(ctx, s, old, how) })
	}
	in, err := c.bindInsert(ctx, s, with, nil)
	if err != nil {
		return nil, err
	}
	plan, err := in.newPlan()
	if err != nil {
		return nil, err
	}
	change := in.change
	query := c.newQuery(change, "INSERTQUERY", insertStatement(s, with), plan, in.bound.Sources)
	query.Id, query.Sink, query.Views, query.Functions = cmp.Or(id, query.GetId()), in.target.GetName(), in.bound.Views, in.bound.Functions
	warnings, err := c.fixStart(ctx, query, s.Query, with)
	if err != nil {
		return nil, err
	}
	change.Warnings, change.Effect = append(warnings, change.Warnings...), pb.Effect_EFFECT_CREATE
	change.QueryID, change.Message = query.GetId(), fmt.Sprintf("Started query %s, which inserts into %s", query.GetId(), describe(in.target))
	c.warnOfLetterLoop(change, in.target)
	return change, nil
}

// bindInsert binds the query of an INSERT INTO ... SELECT. Replaced, which may be nil, is the plan that it carries on from.
func (c *compiler) bindInsert(ctx context.Context, s *syntax.InsertSelect, with withList, replaced *pb.Plan) (*insertion, error) {
	target, err := c.insertSelectTarget(ctx, s.Target)
	if err != nil {
		return nil, err
	}
	bound, _, err := c.bindPersistent(ctx, s.Query, with, target, replaced)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkFits(s, bound, target), c.checkTopicWriter(s.Target, target), c.checkSettled(s.Target, []*pb.Source{target})); err != nil {
		return nil, err
	}
	if hasOver, err := with.applyToOver(bound); err != nil {
		return nil, err
	} else if ttl := with["TTL"]; ttl != nil && !hasOver {
		return nil, syntax.Errorf(ttl, "TTL here bounds what OVER remembers of a stream, and this query has no OVER")
	}
	in := &insertion{with: with, target: target, bound: bound, settings: c.settings.query(), change: c.newChange()}
	in.settings.Parallelism = int32(with.number(parallelism))
	if err := c.applyErrorPolicy(ctx, in.settings, with, bound.Sources, target, in.change); err != nil {
		return nil, err
	}
	in.change.warnOfLoop(bound.Sources, target)
	for _, side := range sides {
		if err := c.register(ctx, in.change, s.Target, side.of(target.GetTopic()), true); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// insertStatement returns the SQL to store. It is the same for two statements that define the same query.
func insertStatement(s *syntax.InsertSelect, with withList) string {
	stored := *s
	stored.With = withList(without(with, []string{onChange})).overriding(nil)
	return syntax.Format(&stored) + ";"
}

func (c *compiler) insertSelectTarget(ctx context.Context, name syntax.Name) (*pb.Source, error) {
	target, err := FindSource(c.catalog, name)
	if err != nil {
		return nil, err
	}
	if err := checkEncodable(target, name, "insert into"); err != nil {
		return nil, err
	}
	if target.GetTable() {
		return nil, syntax.Errorf(name, "INSERT INTO ... SELECT writes streams only, and %s is a table", syntax.Format(name)).
			Suggest("insert into a stream and aggregate it, or use CREATE TABLE ... AS SELECT")
	}
	target, _, err = c.refresh(ctx, name, target)
	return target, err
}

// checkFits checks that a query's result is laid out as its target is.
func checkFits(s *syntax.InsertSelect, bound *bind.Query, target *pb.Source) error {
	if bound.Table {
		return syntax.Errorf(s.Target, "the query gives a table, which cannot be inserted into %s", describe(target)).
			Suggest("use CREATE TABLE ... AS SELECT")
	}
	if slices.ContainsFunc(target.GetColumns(), isHeader) && len(bound.Headers) == 0 {
		return syntax.Errorf(s.Target, "cannot insert into %s: it has header columns, and the query writes no header", describe(target)).
			Suggest("select a header's value with AS HEADER('key')")
	}
	for _, side := range sides {
		got, want := listOf(types.FieldsFromProto(side.fields(bound.Columns))), listOf(types.FieldsFromProto(side.fields(target.GetColumns())))
		if got != want {
			return syntax.Errorf(s.Target, "the query gives the %s columns %s, but %s has %s", side, got, describe(target), want).
				Suggest("names, types and order must match: use AS and CAST, and PARTITION BY for the key")
		}
	}
	if got, want := describeKeyWindow(bound.Window), describeKeyWindow(target.GetTopic().GetWindow()); got != want {
		return syntax.Errorf(s.Target, "the window of the query's keys is %s, but that of %s is %s", got, describe(target), want)
	}
	return nil
}

var (
	queryIDPattern   = regexp.MustCompile(`^[A-Z0-9_]{1,128}$`)
	generatedQueryID = regexp.MustCompile(`^(CSAS|CTAS|CST|INSERTQUERY|TRANSIENT)_`)
)

func chosenQueryID(value *syntax.Literal) (string, error) {
	id := strings.ToUpper(value.Text)
	switch {
	case !queryIDPattern.MatchString(id):
		return "", syntax.Errorf(value, "a QUERY_ID must be 1 to 128 letters, digits and underscores")
	case generatedQueryID.MatchString(id):
		return "", syntax.Errorf(value, "a QUERY_ID cannot start with %s, which marks generated ids", generatedQueryID.FindString(id))
	}
	return id, nil
}
