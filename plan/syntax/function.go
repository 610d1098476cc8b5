package syntax

import (
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

// CreateFunction is "CREATE [OR REPLACE] [AGGREGATE] FUNCTION name(parameters) RETURNS [SETOF] type", and then
// either "RETURN expression" or "LANGUAGE WASM FROM 'file' [AS 'symbol']".
type CreateFunction struct {
	Range
	OrReplace, IfNotExists bool
	Aggregate, SetOf       bool
	Name                   Name
	Parameters             []*ColumnDef
	Returns                *Type
	// Either Body or File is set. Symbol may be nil.
	Body         Expr
	File, Symbol *Literal
	// Module is the content of File. Whoever has the file sets it before the statement is compiled.
	Module []byte
}

// DropFunction is "DROP FUNCTION name".
type DropFunction struct {
	Range
	IfExists bool
	Name     Name
}

func (*CreateFunction) statement() {}
func (*DropFunction) statement()   {}

// formNames look like functions but have grammar of their own, or are what such grammar is read as.
var formNames = strings.Fields("BTRIM COUNT DATE_TRUNC EXTRACT LTRIM MAP MOD POSITION RTRIM STRPOS STRUCT SUBSTR TRY_CAST")

// IsForm reports whether a function's name is part of the grammar, so that no other function can take it.
func IsForm(name string) bool { return slices.Contains(formNames, name) }

// functionName is in upper case even if it is quoted, as the name in a call is.
func (p *parser) functionName() Name {
	name := p.name("the name of a function")
	name.Value = strings.ToUpper(name.Value)
	return name
}

// createFunction reads what follows the word FUNCTION.
func (p *parser) createFunction(orReplace, aggregate bool) *CreateFunction {
	s := &CreateFunction{OrReplace: orReplace, Aggregate: aggregate, IfNotExists: p.ifNotExists(), Name: p.functionName()}
	p.expect("(")
	s.Parameters = listUntil(p, ")", p.functionParameter)
	if len(s.Parameters) > limits.FunctionParameters {
		p.fail(s.Name, "the function has more parameters than the limit of %d", limits.FunctionParameters)
	}
	p.expect("RETURNS")
	if p.at("TABLE") {
		p.fail(p.peek(0), "a table function gives one column").suggest("write RETURNS SETOF type, with a STRUCT for several values")
	}
	if s.SetOf = p.accept("SETOF"); s.SetOf && aggregate {
		p.fail(s.Name, "an aggregate function gives one value").suggest("return an ARRAY")
	}
	s.Returns = p.dataType()
	if p.accept("LANGUAGE") && p.choose("SQL", "WASM") == "WASM" {
		p.expect("FROM")
		if s.File = p.stringLiteral("the name of a file"); p.accept("AS") {
			s.Symbol = p.stringLiteral("the function's name in the module")
		}
		return s
	}
	if aggregate {
		p.expected("LANGUAGE WASM").suggest("an aggregate function cannot be written in SQL")
	}
	if !p.accept("RETURN") {
		p.expected("RETURN or LANGUAGE WASM").suggest("write RETURN and one expression, without quotes or SELECT")
	}
	s.Body = p.expression()
	return s
}

func (p *parser) functionParameter() *ColumnDef {
	name := p.name("the name of a parameter")
	if p.at(",") || p.at(")") {
		p.expected("a type").suggest("each parameter has a name and then a type, as in (price DOUBLE)")
	}
	t := p.dataType()
	return &ColumnDef{Range: p.since(name), Name: name, Type: t}
}

func (w *writer) createFunction(s *CreateFunction) {
	w.write("CREATE ")
	w.writeIf(s.OrReplace, "OR REPLACE ")
	w.writeIf(s.Aggregate, "AGGREGATE ")
	w.create("FUNCTION", s.IfNotExists, s.Name)
	writeList(w, "(", s.Parameters, ") RETURNS ")
	w.writeIf(s.SetOf, "SETOF ")
	w.write(s.Returns)
	w.writeIf(s.Body != nil, " RETURN ", s.Body)
	w.writeIf(s.File != nil, " LANGUAGE WASM FROM ", s.File)
	w.writeIf(s.Symbol != nil, " AS ", s.Symbol)
}

// Calls reports whether SQL has a function's name before a parenthesis.
func Calls(sql, function string) bool {
	l := newLexer(wholeText(sql))
	for name, t := l.next(), l.next(); t.kind != endToken; name, t = t, l.next() {
		if t.is("(") && name.kind != stringToken && strings.EqualFold(name.text, function) {
			return true
		}
	}
	return false
}
