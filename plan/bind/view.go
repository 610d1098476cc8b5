package bind

import (
	"errors"
	"slices"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// view binds a use of a view as a subquery, which sees none of the statement's WITH entries.
func (b *binder) view(at *syntax.Relation, view *pb.View, joined bool) (*input, relation, error) {
	name := syntax.QuoteName(view.Name)
	switch {
	case slices.Contains(b.openViews, view):
		return nil, relation{}, syntax.Errorf(at, "views would read each other in a circle, through %s", name)
	case len(b.openViews) == limits.QueryDepth:
		return nil, relation{}, syntax.Errorf(at, "views are nested beyond the limit of %d levels", limits.QueryDepth)
	}
	parsed, err := syntax.Parse(view.Query, nil)
	query, ok := parsed.(*syntax.Query)
	if !ok {
		return nil, relation{}, syntax.Errorf(at, "the stored definition of the view %s is not a SELECT: %w", name, err)
	}
	if b.options.Kind == Pull {
		query.Emit = nil // A pull query gives each row and window once, however the view would emit it.
	}
	b.openViews = append(b.openViews, view)
	in, r, err := b.subquery(at, query, nil, joined)
	b.openViews = b.openViews[:len(b.openViews)-1]
	if inner, ok := errors.AsType[*syntax.Error](err); ok && len(b.openViews) == 0 {
		// Its place is in the view's text, which the user does not have before them.
		placed := syntax.Errorf(at, "in the view %s, %s", name, inner.Message)
		placed.Suggestion = inner.Suggestion
		return nil, relation{}, placed
	}
	if !slices.Contains(b.views, view) {
		b.views = append(b.views, view)
	}
	return in, r, err
}

// ViewShape is what a view gives and reads.
type ViewShape struct {
	Table     bool
	Columns   []*pb.Column
	Sources   []*pb.Source
	Views     []*pb.View
	Functions []*pb.Function
	// OnlyPulled is set if only pull queries can read the view, and says why.
	OnlyPulled error
}

// View binds a query as the definition of a view.
func View(query *syntax.Query, catalog *pb.Catalog, options Options) (*ViewShape, error) {
	options.Kind = Push
	q, err := viewAs(query, catalog, options)
	if err == nil {
		return q, nil
	}
	// Some queries, such as one with ORDER BY and no LIMIT, make a view that only pull queries can read.
	options.Kind = Pull
	q, pullErr := viewAs(query, catalog, options)
	switch {
	case pullErr == nil:
		q.OnlyPulled = err
		return q, nil
	case len(query.OrderBy) > 0 || query.Limit != nil:
		return nil, pullErr
	}
	return nil, err
}

func viewAs(query *syntax.Query, catalog *pb.Catalog, options Options) (*ViewShape, error) {
	b := newBinder(catalog, options)
	in, r, err := b.subquery(&syntax.Relation{Range: query.Range, Subquery: query}, query, nil, false)
	if err != nil {
		return nil, err
	}
	q := &ViewShape{Table: r.node.Table, Sources: b.sources, Views: b.views, Functions: b.called}
	for _, f := range in.listed {
		column := &pb.Column{Name: f.name, Type: f.column.Type.Proto()}
		if slices.Contains(in.keys, f) {
			column.Role = pb.Column_ROLE_KEY
		}
		q.Columns = append(q.Columns, column)
	}
	return q, nil
}
