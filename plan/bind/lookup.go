package bind

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// alternative is one way to meet a condition, as far as the key goes: one branch of its ORs.
type alternative struct {
	// values has, for each key column, the value that it must have, or nil.
	values []*pb.Value
	// tests counts, for each key column, the comparisons with a constant.
	tests []int
	// ranged is set if one of them is <, <=, > or >=.
	ranged bool
	// impossible is set if a key column must have two values at once.
	impossible bool
}

// keyConditions is what a condition says about the key.
type keyConditions struct {
	alternatives []alternative
	// exact is set if the condition is true for just the keys that alternatives describes.
	exact bool
}

var errTooManyKeys = errors.New("too many keys")

// lookup fills in the keys that WHERE pins down, and returns the conditions that the rows read must still meet.
func (c *context) lookup(plan *pb.PullPlan, where syntax.Expr) ([]syntax.Expr, error) {
	in := c.scope.inputs[0]
	all, rest, err := c.pinnedKeys(where)
	switch {
	case errors.Is(err, errTooManyKeys) && c.options.NoTableScan:
		return nil, needsScan(where, in, "WHERE names more keys than one lookup may")
	case errors.Is(err, errTooManyKeys):
		return []syntax.Expr{where}, nil
	case err != nil:
		return nil, err
	}
	if c.options.NoTableScan {
		if err := c.checkWithoutScan(all, where); err != nil {
			return nil, err
		}
	}
	seen := map[string]bool{}
	var keys []*pb.ValueList
	for _, a := range all.alternatives {
		if slices.Contains(a.values, nil) {
			return []syntax.Expr{where}, nil
		}
		key := &pb.ValueList{Values: a.values}
		if id := fingerprint(key); !a.impossible && !seen[id] {
			keys, seen[id] = append(keys, key), true
		}
	}
	plan.Scan, plan.Keys = false, keys
	return rest, nil
}

// pinnedKeys analyses a whole WHERE. It also returns those of its ANDed parts that say more than which keys to read.
func (c *context) pinnedKeys(where syntax.Expr) (keyConditions, []syntax.Expr, error) {
	all, inexact := c.anyKey(), []syntax.Expr(nil)
	for _, part := range split(where, syntax.And, nil) {
		k, err := c.keyConditions(part)
		if err != nil {
			return all, nil, err
		}
		if all, err = both(all, k); err != nil {
			return all, nil, err
		}
		if !k.exact {
			inexact = append(inexact, part)
		}
	}
	all.exact = len(inexact) == 0
	return all, inexact, nil
}

// split appends the operands of a chain of one operator.
func split(e syntax.Expr, op syntax.Operator, parts []syntax.Expr) []syntax.Expr {
	if chain, ok := e.(*syntax.Binary); ok && chain.Op == op {
		return split(chain.Right, op, split(chain.Left, op, parts))
	}
	return append(parts, e)
}

// anyKey describes a condition that says nothing about the key.
func (c *context) anyKey() keyConditions {
	width := len(c.scope.inputs[0].keys)
	return keyConditions{alternatives: []alternative{{values: make([]*pb.Value, width), tests: make([]int, width)}}}
}

func (c *context) keyConditions(e syntax.Expr) (keyConditions, error) {
	switch e := e.(type) {
	case *syntax.Binary:
		switch {
		case e.Op == syntax.And:
			k, _, err := c.pinnedKeys(e)
			return k, err
		case e.Op == syntax.Or:
			return either(split(e, syntax.Or, nil), c.keyConditions)
		case isComparison(e.Op) && c.keyIndex(e.Left) < 0:
			return c.comparedKey(e.Right, e.Op, e.Left)
		case isComparison(e.Op):
			return c.comparedKey(e.Left, e.Op, e.Right)
		}
	case *syntax.In:
		if !e.Not && c.keyIndex(e.X) >= 0 {
			return either(e.List, func(value syntax.Expr) (keyConditions, error) { return c.comparedKey(e.X, syntax.Equal, value) })
		}
	}
	return c.anyKey(), nil
}

// keyIndex returns which key column e is, or -1.
func (c *context) keyIndex(e syntax.Expr) int {
	ref, ok := e.(*syntax.ColumnRef)
	return slices.IndexFunc(c.scope.inputs[0].keys, func(f field) bool { return ok && f.name == ref.Name })
}

func (c *context) comparedKey(column syntax.Expr, op syntax.Operator, other syntax.Expr) (keyConditions, error) {
	k, i := c.anyKey(), c.keyIndex(column)
	if i < 0 {
		return k, nil
	}
	e, err := c.bind(other)
	if err != nil || len(logical.Reads(e)) > 0 {
		return k, err
	}
	a := &k.alternatives[0]
	a.tests[i] = 1
	if op != syntax.Equal {
		a.ranged = operators[op] >= pb.Expr_OP_LESS && operators[op] <= pb.Expr_OP_GREATER_EQUAL
		return k, nil
	}
	key := c.scope.inputs[0].keys[i]
	if expr.TypeOf(e).Kind == types.KindNull {
		return k, syntax.Errorf(other, "the primary key column %s is never NULL", key.name).Suggest("remove the NULL")
	}
	if e, err = expr.Coerce(e, key.column.Type); err != nil {
		return k, syntax.Errorf(other, "%s cannot be a value of the key column %s: %w", syntax.Format(other), key.name, err)
	}
	// A plan of version 1 stores 0.0 and -0.0 apart, and each is found as it is written.
	if c.catalog.GetQueries()[c.scope.inputs[0].source.QueryId].GetPlan().GetVersion() != 1 {
		e = expr.Key(e)
	}
	if value := expr.Fold(e).GetLiteral(); !sqlvalue.IsNull(value) {
		a.values[i], k.exact = value, true
	}
	return k, nil
}

// either combines the conditions of an OR.
func either(branches []syntax.Expr, analyse func(syntax.Expr) (keyConditions, error)) (keyConditions, error) {
	all := keyConditions{exact: true}
	for _, branch := range branches {
		k, err := analyse(branch)
		if err != nil {
			return all, err
		}
		all.alternatives, all.exact = append(all.alternatives, k.alternatives...), all.exact && k.exact
		if len(all.alternatives) > limits.LookupKeys {
			return all, errTooManyKeys
		}
	}
	if !slices.ContainsFunc(all.alternatives, alternative.testsKey) {
		all.alternatives = all.alternatives[:1] // so that ORs of other columns do not multiply
	}
	return all, nil
}

func (a alternative) testsKey() bool { return slices.Max(a.tests) > 0 }

// both combines two conditions of an AND.
func both(left, right keyConditions) (keyConditions, error) {
	if len(right.alternatives) == 1 && !right.alternatives[0].testsKey() {
		return left, nil
	}
	if len(left.alternatives)*len(right.alternatives) > limits.LookupKeys {
		return left, errTooManyKeys
	}
	var all keyConditions
	for _, l := range left.alternatives {
		for _, r := range right.alternatives {
			a := alternative{slices.Clone(l.values), slices.Clone(l.tests), l.ranged || r.ranged, l.impossible || r.impossible}
			for i, value := range r.values {
				a.tests[i] += r.tests[i]
				if a.values[i] == nil {
					a.values[i] = value
				} else if value != nil && !proto.Equal(a.values[i], value) {
					a.impossible = true
				}
			}
			all.alternatives = append(all.alternatives, a)
		}
	}
	return all, nil
}

// checkWithoutScan allows only lookups, and ranges of a key whose bytes sort as its values do.
func (c *context) checkWithoutScan(k keyConditions, where syntax.Expr) error {
	in := c.scope.inputs[0]
	rangeable := !c.options.NoRangeScan && len(in.keys) == 1 && len(in.bounds) == 0 && in.keys[0].column.Type == types.String
	for _, a := range k.alternatives {
		var open []string
		for i, value := range a.values {
			name := syntax.QuoteName(in.keys[i].name)
			if a.tests[i] > 1 {
				return needsScan(where, in, "WHERE puts several conditions on the key column "+name+" at once")
			}
			if value == nil && (!a.ranged || !rangeable) {
				open = append(open, name)
			}
		}
		if len(open) > 0 {
			return needsScan(where, in, "not every branch of WHERE gives a constant for "+lists.Words(open, "and"))
		}
	}
	return nil
}

func needsScan(at syntax.Node, in *input, reason string) error {
	return syntax.Errorf(at, "the query would scan all of %s, because %s, and table scans are switched off", in.source.Name, reason).
		Suggest("compare each key column once, by = or IN, or SET 'ksql.query.pull.table.scan.enabled' = 'true'")
}
