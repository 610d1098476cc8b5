package bind

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// selecting returns the positions of the items that select a key, by the first of its spellings that any does.
func (k key) selecting(items []item) []int {
	var found []int
	for _, s := range k.spellings {
		for i, it := range items {
			if proto.Equal(it.expr, s.expr) && !it.isHeader() {
				found = append(found, i)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

// record lays the items out as a sink takes them: keys, window bounds, values, headers.
func (b *binder) record(r relation, items []item, s *syntax.Select, q *Query) error {
	project := &logical.Project{Rekeys: r.rekeyed}
	var columns []*pb.Column
	add := func(name string, e *pb.Expr, role pb.Column_Role, onDelete bool) {
		project.Outputs = append(project.Outputs, logical.Output{Column: b.newColumn(name, expr.TypeOf(e)), Expr: e, OnDelete: onDelete})
		columns = append(columns, &pb.Column{Name: name, Type: e.Type, Role: role})
	}

	items = withImplicitColumns(r, items)
	keyItems, err := keyItems(r, items, s.Items[0])
	if err != nil {
		return err
	}
	for i, k := range r.keys {
		add(items[keyItems[i]].name, k.value, pb.Column_ROLE_KEY, !k.fromValue)
	}
	project.Outputs = append(project.Outputs, logical.Pass(r.bounds)...)
	targets := slices.DeleteFunc(slices.Clone(b.options.Target), func(c *pb.Column) bool { return c.Role != pb.Column_ROLE_UNSPECIFIED })
	for i, it := range items {
		if slices.Contains(keyItems, i) || it.isHeader() {
			continue
		}
		if at := len(columns) - len(r.keys); at < len(targets) {
			if it.expr, err = adaptLiteral(it, targets[at]); err != nil {
				return err
			}
		}
		add(it.name, it.expr, pb.Column_ROLE_UNSPECIFIED, false)
	}
	if len(columns) == len(r.keys) {
		return syntax.Errorf(s.Items[0], "the query selects only keys, and a record needs at least one value column").
			Suggest("select another column, or copy a key into the value with AS_VALUE")
	}
	for _, it := range items {
		if !it.isHeader() {
			continue
		}
		header, value, err := Header(it.at, it.expr, q.Headers)
		if err != nil {
			return err
		}
		q.Headers = append(q.Headers, header)
		project.Outputs = append(project.Outputs, logical.Output{Column: b.newColumn(it.name, expr.TypeOf(value)), Expr: value, OnDelete: !r.node.Table})
	}
	q.Root, q.Columns = r.node.Then(project), columns
	return checkDistinct(items)
}

// keyItems returns, for each key, the position of the one item that selects it.
func keyItems(r relation, items []item, at syntax.Node) ([]int, error) {
	var positions []int
	var missing []string
	for _, k := range r.keys {
		switch found := k.selecting(items); len(found) {
		case 0:
			missing = append(missing, k.text())
		case 1:
			positions = append(positions, found[0])
		default:
			first, again := items[found[0]], items[found[1]]
			text := k.spellings[slices.IndexFunc(k.spellings, func(s spelling) bool { return proto.Equal(s.expr, first.expr) })].text
			return nil, syntax.Errorf(again.at, "the key %s is selected more than once, as %s and %s, but a record has it only once", text, first.name, again.name).
				Suggest("for a copy in the value, write AS_VALUE(%s)", text)
		}
	}
	if len(missing) == 0 {
		return positions, nil
	}
	role := r.keyRole
	if len(missing) > 1 {
		role += "s"
	}
	return nil, syntax.Errorf(at, "the result's key is not selected: it is the %s %s", role, lists.Words(missing, "and")).
		Suggest("add %s to SELECT", lists.Words(missing, "and"))
}

// text lists the ways to write the key.
func (k key) text() string {
	return lists.Words(lists.Map(k.spellings, func(s spelling) string { return s.text }), "or")
}

// adaptLiteral gives a number literal the type of the DECIMAL column that INSERT INTO writes it to.
func adaptLiteral(it item, target *pb.Column) (*pb.Expr, error) {
	t := types.FromProto(target.Type)
	if _, literal := it.at.Expr.(*syntax.Literal); !literal || t.Kind != types.KindDecimal || !expr.TypeOf(it.expr).IsNumber() {
		return it.expr, nil
	}
	e, err := expr.Coerce(it.expr, t)
	if err != nil {
		return nil, syntax.Errorf(it.at, "the column %s is %s: %w", target.Name, t, err)
	}
	return e, nil
}

// rows lays the items out for a client: as they were selected, with the keys among them filled in for deletes too.
func (b *binder) rows(r relation, items []item) (*logical.Node, []*pb.Column, error) {
	project := &logical.Project{Rekeys: r.rekeyed}
	columns := make([]*pb.Column, len(items))
	for i, it := range items {
		id, plain := logical.ColumnOf(it.expr)
		output := logical.Output{Column: b.newColumn(it.name, expr.TypeOf(it.expr)), Expr: it.expr, OnDelete: plain && logical.Index(r.bounds, id) >= 0}
		project.Outputs = append(project.Outputs, output)
		columns[i] = &pb.Column{Name: it.name, Type: it.expr.Type}
	}
	for _, k := range r.keys {
		for _, i := range k.selecting(items) {
			project.Outputs[i].OnDelete = true
		}
	}
	if b.options.Kind == Push && r.node.Table {
		for _, i := range identifying(r, items) {
			columns[i].Role = pb.Column_ROLE_KEY
		}
	}
	if hasNullValues(r.node) {
		r = r.then(&logical.Filter{}) // records with no value mean nothing to a client
	}
	return r.node.Then(project), columns, checkDistinct(items)
}

// identifying returns the items that tell a table's rows apart, or none if those selected cannot.
func identifying(r relation, items []item) []int {
	r.keys = slices.DeleteFunc(lists.Map(r.keys, key.unpadded), func(k key) bool { return k.implicit })
	positions := body{relation: r, items: items}.keyPositions()
	bounds := 0
	for _, bound := range r.bounds {
		if i := slices.IndexFunc(items, func(it item) bool { return proto.Equal(it.expr, bound.Ref()) }); i >= 0 {
			positions, bounds = append(positions, i), bounds+1
		}
	}
	if bounds < min(len(r.bounds), windowKeys(r.window)) || len(positions)-bounds < len(r.keys) {
		return nil
	}
	return positions
}

// hasNullValues reports whether a stream's records without a value come out of n.
func hasNullValues(n *logical.Node) bool {
	if !n.Op.KeepsNullValues() {
		return false
	}
	if len(n.Inputs) == 0 {
		scan, ok := n.Op.(*logical.Scan)
		return ok && !scan.Source.Table
	}
	return slices.ContainsFunc(n.Inputs, hasNullValues)
}

func checkDistinct(items []item) error {
	seen := make(map[string]bool, len(items))
	for _, it := range items {
		if seen[it.name] {
			return syntax.Errorf(it.at, "the result has two columns named %s", syntax.QuoteName(it.name)).Suggest("rename one with AS")
		}
		seen[it.name] = true
	}
	return nil
}
