package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// KeyTemplate turns parameters into the keys of a lookup, with no need to plan it again. It is safe to share.
type KeyTemplate struct {
	parameters int
	// columns are in the order in which WHERE names them, which decides the order of the keys.
	columns []keyChoices
}

// keyChoices are the values that one key column may have.
type keyChoices struct {
	index   int
	t       *types.Type
	choices []keyChoice
}

// keyChoice is a constant, or else a parameter.
type keyChoice struct {
	constant  *pb.Value
	parameter int
}

// keyTemplate needs WHERE to test each key column once, by = or IN, and to use every parameter there and bare.
func (c *context) keyTemplate(where syntax.Expr) *KeyTemplate {
	keys := c.scope.inputs[0].keys
	template := &KeyTemplate{}
	for _, part := range split(where, syntax.And, nil) {
		column, values := c.keyTest(part)
		if column == nil {
			if k, err := c.keyConditions(part); err != nil || slices.ContainsFunc(k.alternatives, alternative.testsKey) {
				return nil
			}
			continue
		}
		i := c.keyIndex(column)
		if slices.ContainsFunc(template.columns, func(k keyChoices) bool { return k.index == i }) {
			return nil
		}
		if keys[i].column.Type.Contains(types.KindDouble) {
			return nil // a parameter may be -0.0, which planning turns into the stored key
		}
		choices := make([]keyChoice, len(values))
		for n, value := range values {
			k, err := c.comparedKey(column, syntax.Equal, value)
			if err != nil || !k.exact {
				return nil
			}
			if parameter, ok := value.(*syntax.Parameter); ok {
				choices[n].parameter = parameter.Index
				template.parameters++
			} else {
				choices[n].constant = k.alternatives[0].values[i]
			}
		}
		template.columns = append(template.columns, keyChoices{i, keys[i].column.Type, choices})
	}
	if len(template.columns) != len(keys) || template.parameters != len(c.options.Parameters) {
		return nil
	}
	return template
}

// keyTest takes apart a condition that a key column equals one of some values.
func (c *context) keyTest(e syntax.Expr) (column syntax.Expr, values []syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Binary:
		if e.Op == syntax.Equal && c.keyIndex(e.Left) >= 0 {
			return e.Left, []syntax.Expr{e.Right}
		}
		if e.Op == syntax.Equal && c.keyIndex(e.Right) >= 0 {
			return e.Right, []syntax.Expr{e.Left}
		}
	case *syntax.In:
		if !e.Not && c.keyIndex(e.X) >= 0 {
			return e.X, e.List
		}
	}
	return nil, nil
}

// Bind returns the keys that planning the query with these parameters would give.
// It reports false for parameters that are not plainly keys: plan the query to learn why.
func (t *KeyTemplate) Bind(parameters []*pb.Value) ([]*pb.ValueList, bool) {
	if len(parameters) != t.parameters {
		return nil, false
	}
	keys := []*pb.ValueList{{Values: make([]*pb.Value, len(t.columns))}}
	for _, column := range t.columns {
		values, ok := column.bind(parameters)
		if !ok {
			return nil, false
		}
		extended := make([]*pb.ValueList, 0, len(keys)*len(values))
		for _, key := range keys {
			for i, value := range values {
				if i > 0 {
					key = &pb.ValueList{Values: slices.Clone(key.Values)}
				}
				key.Values[column.index], extended = value, append(extended, key)
			}
		}
		keys = extended
	}
	return keys, true
}

// bind returns the column's distinct values.
func (k keyChoices) bind(parameters []*pb.Value) ([]*pb.Value, bool) {
	values := make([]*pb.Value, 0, len(k.choices))
	seen := map[string]bool{}
	for _, choice := range k.choices {
		value := choice.constant
		if value == nil {
			if value = keyValue(parameters[choice.parameter], k.t); sqlvalue.IsNull(value) {
				return nil, false
			}
		}
		if len(k.choices) > 1 {
			id := fingerprint(value)
			if seen[id] {
				continue
			}
			seen[id] = true
		}
		values = append(values, value)
	}
	return values, true
}

// keyValue returns nil for a parameter that is not a value of the type.
func keyValue(parameter *pb.Value, t *types.Type) *pb.Value {
	if given, _ := scalarType(parameter); given == t && (t == types.String || t == types.Int) || t == types.BigInt && (given == t || given == types.Int) {
		return parameter // The usual keys need no conversion.
	}
	e, err := constantOf(parameter)
	if err == nil {
		e, err = expr.Coerce(e, t)
	}
	if err != nil {
		return nil
	}
	return expr.Fold(e).GetLiteral()
}
