package catalog

import (
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

func (r *run) expression(e *pgsql.Expr, sc *scope) operand {
	if !r.step(compileSteps) {
		return constant(unknownType, nil)
	}
	switch e.Form {
	case pgsql.Literal:
		return literal(e.At)
	case pgsql.Bound:
		return r.parameter(e.At)
	case pgsql.Column:
		return r.resolve(e, sc)
	case pgsql.Call:
		return r.call(e, sc)
	case pgsql.Quantified:
		return r.quantified(e, sc)
	case pgsql.Cast:
		return r.explicitCast(e, sc)
	case pgsql.Case:
		return r.choice(r.expressions(e.Args, sc))
	case pgsql.Array:
		return r.array(r.expressions(e.Args, sc))
	case pgsql.Field:
		return member(r.expression(e.Args[0], sc), e.Name)
	case pgsql.Subquery, pgsql.Exists, pgsql.Collected:
		return r.subquery(e, sc)
	}
	return r.wholeRow(e, sc)
}

func (r *run) expressions(all []*pgsql.Expr, sc *scope) []operand {
	return lists.Map(all, func(e *pgsql.Expr) operand { return r.expression(e, sc) })
}

func literal(t pgsql.Token) operand {
	switch {
	case t.Kind == pgsql.String:
		return constant(unknownType, t.Text)
	case t.Is("null"):
		return constant(unknownType, nil)
	case t.Kind == pgsql.Word:
		return constant(pgtype.BoolOID, t.Is("true"))
	}
	n, err := strconv.ParseInt(t.Text, 10, 64)
	if err != nil {
		f, _ := strconv.ParseFloat(t.Text, 64)
		return constant(pgtype.NumericOID, f)
	} else if n != int64(int32(n)) {
		return constant(pgtype.Int8OID, n)
	}
	return constant(pgtype.Int4OID, n)
}

func (r *run) parameter(t pgsql.Token) operand {
	i, err := pgsql.ParameterIndex(t)
	if err != nil {
		r.fail(err)
		return constant(unknownType, nil)
	}
	r.parameterTypes = append(r.parameterTypes, make([]uint32, max(0, i+1-len(r.parameterTypes)))...)
	text := operand{typ: unknownType, eval: func() value { return fromText(r.parameters[i]) }}
	if typ := r.parameterTypes[i]; typ != 0 && typ != pgtype.TextOID {
		return r.coerce(text, typ)
	}
	text.settle = func(typ uint32) {
		if r.parameterTypes[i] == 0 {
			r.parameterTypes[i] = typ
		}
	}
	return text
}

// coerce gives a type to a string or a parameter that has none yet, and leaves any other operand as it is.
func (r *run) coerce(x operand, typ uint32) operand {
	if x.typ != unknownType || typ == unknownType {
		return x
	}
	return r.converted(x, typ)
}

func (r *run) converted(x operand, typ uint32) operand {
	if x.settle != nil {
		x.settle(typ)
	}
	// Mostly it is a constant, which is then converted once.
	var lastText, lastResult value
	return operand{typ: typ, eval: func() value {
		v := x.eval()
		if _, isText := v.(string); !isText {
			return r.cast(v, x.typ, typ)
		}
		if v != lastText {
			lastText, lastResult = v, r.cast(v, x.typ, typ)
		}
		return lastResult
	}}
}

// unify brings operands to their common type, and returns that.
func (r *run) unify(operands []operand) uint32 {
	typ := commonType(lists.Map(operands, func(x operand) uint32 { return x.typ })...)
	for i, x := range operands {
		operands[i] = r.coerce(x, typ)
	}
	return typ
}

// informationSchemaTypes are that schema's domains.
var informationSchemaTypes = map[string]uint32{
	"sql_identifier": pgtype.NameOID, "character_data": pgtype.VarcharOID, "yes_or_no": pgtype.VarcharOID, "cardinal_number": pgtype.Int4OID,
}

func (r *run) explicitCast(e *pgsql.Expr, sc *scope) operand {
	typ := max(typeNamed(e.Name), informationSchemaTypes[e.Name])
	if typ == 0 {
		r.failf(e.At, pgsql.UndefinedObject, "the type %s does not exist", e.Name)
	}
	return r.converted(r.expression(e.Args[0], sc), typ)
}

// choice takes pairs of a condition and a result, and then the result otherwise.
func (r *run) choice(parts []operand) operand {
	var conditions, results []operand
	for pair := range slices.Chunk(parts, 2) {
		if len(pair) == 2 {
			conditions = append(conditions, r.coerce(pair[0], pgtype.BoolOID))
		}
		results = append(results, pair[len(pair)-1])
	}
	return operand{typ: r.unify(results), eval: func() value {
		for i, condition := range conditions {
			if r.step(1) && condition.eval() == true {
				return results[i].eval()
			}
		}
		return results[len(conditions)].eval()
	}}
}

func (r *run) array(elements []operand) operand {
	return operand{typ: ArrayType(r.unify(elements)), eval: func() value {
		if !r.step(len(elements)) {
			return nil
		}
		return evalAll(elements)
	}}
}

// member is for a record of _pg_expandarray, with which clients expand arrays of integers.
func member(x operand, name string) operand {
	return operand{typ: pgtype.Int4OID, eval: func() value { return memberOf(x.eval(), name) }}
}

func memberOf(v value, name string) value {
	whole, _ := v.(record)
	if i := slices.IndexFunc(whole.fields, func(f field) bool { return f.name == name }); i >= 0 && i < len(whole.values) {
		return whole.values[i]
	}
	return nil
}

func (r *run) subquery(e *pgsql.Expr, sc *scope) operand {
	t := r.query(e.Query, sc)
	switch {
	case e.Form == pgsql.Exists:
		return operand{typ: pgtype.BoolOID, eval: func() value { return len(t.rows()) > 0 }}
	case len(t.fields) != 1:
		r.failf(e.At, pgsql.SyntaxError, "the subquery must give one column")
		return constant(unknownType, nil)
	case e.Form == pgsql.Collected:
		return operand{typ: ArrayType(t.fields[0].typ), eval: func() value {
			rows := t.rows()
			r.step(len(rows))
			return lists.Map(rows, func(values row) value { return values[0] })
		}}
	}
	return operand{typ: t.fields[0].typ, eval: func() value {
		rows := t.rows()
		if len(rows) > 1 {
			r.failf(e.At, pgsql.CardinalityViolation, "a subquery that is used as a value gives more than one row")
		}
		if len(rows) == 0 {
			return nil
		}
		return rows[0][0]
	}}
}

// quantified serves ANY, ALL and IN.
func (r *run) quantified(e *pgsql.Expr, sc *scope) operand {
	var left, right operand
	if list := e.Args[1]; list.Form == pgsql.Array {
		all := r.expressions(append([]*pgsql.Expr{e.Args[0]}, list.Args...), sc)
		r.unify(all)
		left, right = all[0], r.array(all[1:])
	} else {
		left, right = r.expression(e.Args[0], sc), r.expression(list, sc)
		left, right = r.coerce(left, elementOf(right.typ)), r.coerce(right, ArrayType(left.typ))
	}
	test := operators[e.Name]
	if test.result != pgtype.BoolOID || test.arguments != 2 {
		r.failf(e.At, pgsql.UndefinedFunction, "ANY and ALL cannot follow %s", e.Name)
	}
	return operand{typ: pgtype.BoolOID, eval: func() value {
		x, elements := left.eval(), right.eval()
		var result value = e.All
		if elements == nil {
			return nil
		}
		for _, element := range asArray(elements) {
			if !r.step(1) || x == nil || element == nil {
				result = nil
			} else if test.call(r, row{x, element}) != e.All {
				return !e.All
			}
		}
		return result
	}}
}

func (r *run) call(e *pgsql.Expr, sc *scope) operand {
	if x, special := r.selectionCall(e, sc); special {
		return x
	}
	args := r.expressions(e.Args, sc)
	switch {
	case (e.Name == "and" || e.Name == "or") && len(args) == 2:
		return logical(e.Name == "or", r.coerce(args[0], pgtype.BoolOID), r.coerce(args[1], pgtype.BoolOID))
	case e.Name == "[]" && len(args) == 2:
		return subscript(args[0], r.coerce(args[1], pgtype.Int4OID))
	case e.Name == "pg_typeof" && len(args) == 1:
		return constant(typeRefType, r.referTo(int64(args[0].typ), typeRefType))
	case e.Name == "||" && len(args) == 2 && (isArray(args[0].typ) || isArray(args[1].typ)):
		return r.apply(arrayConcatenation, args)
	}
	for _, known := range []map[string]function{operators, generalFunctions, sessionFunctions, objectFunctions} {
		if f, found := known[e.Name]; found && len(args) >= f.arguments {
			return r.apply(f, args)
		}
	}
	return operand{typ: unknownType, eval: func() value {
		if !slices.ContainsFunc(evalAll(args), isNull) {
			r.failf(e.At, pgsql.UndefinedFunction, "catalog queries have no function %s of %d arguments", e.Name, len(args))
		}
		return nil
	}}
}

func isNull(v value) bool { return v == nil }

func (r *run) apply(f function, args []operand) operand {
	typ := f.result
	if f.alike {
		if common := r.unify(args); typ == 0 {
			typ = common
		}
	}
	if f.takesArray {
		args[0] = r.coerce(args[0], pgtype.TextArrayOID)
	}
	if typ == 0 {
		typ = args[0].typ
	}
	return operand{typ: typ, eval: func() value {
		values := evalAll(args)
		size := 0
		for _, v := range values {
			if v == nil && !f.takesNull {
				return nil
			}
			text, _ := v.(string)
			size += len(text)/bytesPerStep + len(asArray(v))
		}
		if !r.step(1 + size) {
			return nil
		}
		return f.call(r, values)
	}}
}

// logical is OR if the deciding value is true, and otherwise AND.
func logical(deciding bool, left, right operand) operand {
	return operand{typ: pgtype.BoolOID, eval: func() value {
		a := left.eval()
		if a == deciding {
			return a
		}
		if b := right.eval(); b == deciding || b == nil {
			return b
		}
		return a
	}}
}

func subscript(array, index operand) operand {
	first := firstSubscript(array.typ)
	return operand{typ: elementOf(array.typ), eval: func() value {
		elements, at := asArray(array.eval()), index.eval()
		if i := asInt(at) - first; at != nil && i >= 0 && i < int64(len(elements)) {
			return elements[i]
		}
		return nil
	}}
}

func firstSubscript(typ uint32) int64 {
	if isVector(typ) {
		return 0
	}
	return 1
}
