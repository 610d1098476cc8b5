package syntax

import (
	"fmt"
	"slices"
	"strings"
)

// Format writes a statement, an expression, a type or any part of one as
// canonical SQL, with no semicolon. Parsing the text gives the same tree, so
// two expressions have the same structure if and only if their texts are equal.
func Format(n Node) string {
	var w writer
	w.node(n)
	return w.String()
}

// ambiguousWords are not reserved, but as bare names could be read as keywords: QUERY by ksqlDB and by Sluice 0.1.0.
var ambiguousWords = []string{"ARRAY", "MAP", "STRUCT", "TABLES", "PRIMARY", "QUERY"}

// QuoteName returns a name as SQL must spell it: bare if it can be, else in backquotes.
func QuoteName(name string) string {
	l := lexer{text: name}
	kind, word := l.scan()
	if kind == wordToken && strings.ToUpper(word) == name && !isReserved(name) && !slices.Contains(ambiguousWords, name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// QuoteString returns text as a string literal.
func QuoteString(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// FormatDuration writes milliseconds in the largest unit that divides them.
func FormatDuration(millis int64) string {
	unit := timeUnits[len(timeUnits)-1]
	for _, larger := range timeUnits {
		if millis != 0 && millis%larger.millis == 0 {
			unit = larger
			break
		}
	}
	if millis == unit.millis {
		return "1 " + strings.TrimSuffix(unit.plural, "S")
	}
	return fmt.Sprintf("%d %s", millis/unit.millis, unit.plural)
}

type writer struct{ strings.Builder }

// write writes nodes as SQL, and anything else as fmt.Print would.
func (w *writer) write(parts ...any) {
	for _, part := range parts {
		if n, ok := part.(Node); ok {
			w.node(n)
		} else {
			fmt.Fprint(w, part)
		}
	}
}

func (w *writer) writeIf(condition bool, parts ...any) {
	if condition {
		w.write(parts...)
	}
}

func writeEach[T any](w *writer, items []T, write func(T)) {
	for i, item := range items {
		w.writeIf(i > 0, ", ")
		write(item)
	}
}

func writeList[T Node](w *writer, before string, items []T, after string) {
	w.write(before)
	writeEach(w, items, func(item T) { w.node(item) })
	w.write(after)
}

// writeOptionalList writes nothing for an empty list.
func writeOptionalList[T Node](w *writer, before string, items []T, after string) {
	if len(items) > 0 {
		writeList(w, before, items, after)
	}
}

func (w *writer) node(n Node) {
	switch n := n.(type) {
	case Name:
		w.write(QuoteName(n.Value))
	case Expr:
		w.expr(n)
	case *Type:
		w.dataType(n)
	case Statement:
		w.statement(n)
	default:
		w.clause(n)
	}
}

func levelOf(e Expr) precedence {
	switch e := e.(type) {
	case *Binary:
		return binaryLevels[e.Op]
	case *Unary:
		if e.Op == Not {
			return notLevel
		}
		return signLevel
	case *IsNull, *Between, *In, *Like:
		return comparisonLevel
	case *SubqueryTest:
		if e.X != nil {
			return comparisonLevel
		}
	}
	return primaryLevel
}

// operand writes e, in parentheses if it binds less tightly than level.
func (w *writer) operand(e Expr, level precedence, then ...any) {
	if levelOf(e) < level {
		w.write("(", e, ")")
	} else {
		w.expr(e)
	}
	w.write(then...)
}

func not(negated bool) string {
	if negated {
		return " NOT"
	}
	return ""
}

func (w *writer) expr(e Expr) {
	switch e := e.(type) {
	case *Literal:
		if e.Kind == StringLiteral {
			w.write(QuoteString(e.Text))
		} else {
			w.write(strings.ToUpper(e.Text))
		}
	case *Parameter:
		w.write("?")
	case *ColumnRef:
		w.writeIf(e.Source != "", Name{Value: e.Source}, ".")
		w.write(QuoteName(e.Name))
	case *TimeUnit:
		w.write(e.Unit)
	case *Interval:
		w.interval(e)
	case *Unary:
		w.unary(e)
	case *Binary:
		level := levelOf(e)
		if level == comparisonLevel {
			w.operand(e.Left, level+1, " ", e.Op, " ")
		} else {
			w.operand(e.Left, level, " ", e.Op, " ")
		}
		w.operand(e.Right, level+1)
	case *IsNull:
		w.operand(e.X, concatLevel, " IS", not(e.Not), " NULL")
	case *Between:
		w.operand(e.X, concatLevel, not(e.Not), " BETWEEN ")
		w.operand(e.Low, concatLevel, " AND ")
		w.operand(e.High, concatLevel)
	case *In:
		w.operand(e.X, concatLevel, not(e.Not))
		writeList(w, " IN (", e.List, ")")
	case *SubqueryTest:
		if e.X != nil {
			w.operand(e.X, concatLevel, not(e.Not), " IN ")
		}
		w.writeIf(e.X == nil, "EXISTS ")
		w.write("(", e.Query, ")")
	case *Like:
		w.operand(e.X, concatLevel, not(e.Not), " ")
		w.writeIf(e.IgnoreCase, "I")
		w.write("LIKE ")
		w.operand(e.Pattern, concatLevel)
		w.writeIf(e.Escape != "", " ESCAPE ", QuoteString(e.Escape))
	case *Cast:
		w.cast(e)
	case *Case:
		w.write("CASE")
		w.writeIf(e.Operand != nil, " ", e.Operand)
		for _, when := range e.Whens {
			w.write(" WHEN ", when.Condition, " THEN ", when.Result)
		}
		w.writeIf(e.Else != nil, " ELSE ", e.Else)
		w.write(" END")
	case *Array:
		writeList(w, "ARRAY[", e.Elements, "]")
	case *Map:
		w.write("MAP(")
		writeEach(w, e.Entries, func(entry MapEntry) { w.write(entry.Key, " := ", entry.Value) })
		w.write(")")
	case *Struct:
		w.write("STRUCT(")
		writeEach(w, e.Fields, func(field StructField) { w.write(field.Name, " := ", field.Value) })
		w.write(")")
	case *Subscript:
		w.operand(e.X, primaryLevel, "[", e.Index, "]")
	case *Field:
		w.operand(e.X, primaryLevel, "->", e.Name)
	case *Call:
		w.write(e.Name)
		w.arguments(e)
		w.writeIf(e.IgnoreNulls, " IGNORE NULLS")
		w.writeIf(e.Over != nil, " ", e.Over)
	case *Lambda:
		writeList(w, "(", e.Params, ") => ")
		w.expr(e.Body)
	}
}

// unary keeps a sign from joining a number, and two minus signs from opening a comment.
func (w *writer) unary(e *Unary) {
	w.write(e.Op)
	if e.Op == Minus && startsWithLiteral(e.X) {
		w.write("(", e.X, ")")
		return
	}
	w.writeIf(e.Op == Not || levelOf(e.X) == signLevel, " ")
	w.operand(e.X, levelOf(e))
}

func startsWithLiteral(e Expr) bool {
	switch e := e.(type) {
	case *Subscript:
		return startsWithLiteral(e.X)
	case *Field:
		return startsWithLiteral(e.X)
	}
	_, literal := e.(*Literal)
	return literal
}

func (w *writer) dataType(t *Type) {
	switch t.Kind {
	case NamedType:
		w.write(QuoteName(t.Name))
	case DecimalType:
		w.write("DECIMAL(", t.Precision, ", ", t.Scale, ")")
	case ArrayType:
		w.write("ARRAY<", t.Element, ">")
	case MapType:
		w.write("MAP<", t.Key, ", ", t.Element, ">")
	case StructType:
		w.write("STRUCT<")
		writeEach(w, t.Fields, func(field TypeField) { w.write(field.Name, " ", field.Type) })
		w.write(">")
	}
}
