package syntax

import "strings"

// The rules of the statements that change the catalog or write rows.

func (p *parser) create() Statement {
	s := &CreateSource{}
	if p.accept("OR") {
		p.expect("REPLACE")
		s.OrReplace = true
	} else if p.accept("TYPE") {
		t := &CreateType{IfNotExists: p.ifNotExists(), Name: p.name("the name of a type")}
		p.expect("AS")
		t.Type = p.dataType()
		return t
	} else if kind := p.peek(0); p.accept("SOURCE", "CONNECTOR") || p.accept("SINK", "CONNECTOR") {
		c := &CreateConnector{Sink: kind.is("SINK"), IfNotExists: p.ifNotExists(), Name: p.name("the name of a connector")}
		p.expect("WITH")
		c.With = parenthesized(p, p.property)
		return c
	}
	if p.at("MATERIALIZED", "VIEW") {
		p.fail(p.peek(0), "a stored result is a table here").suggest("write CREATE TABLE name AS SELECT ...")
	}
	if p.accept("VIEW") {
		return p.createView(s.OrReplace)
	}
	if aggregate := p.accept("AGGREGATE", "FUNCTION"); aggregate || p.accept("FUNCTION") {
		return p.createFunction(s.OrReplace, aggregate)
	}
	s.ReadOnly = p.accept("SOURCE")
	s.Kind = p.sourceKind()
	s.IfNotExists, s.Name, s.Columns, s.With = p.ifNotExists(), p.sourceName(), p.columnDefs(), p.with()
	if as := p.peek(0); p.accept("AS") {
		if s.Columns != nil {
			p.fail(as, "a %s made AS SELECT takes its columns from the query", s.Kind).suggest("remove the list of columns")
		} else if s.ReadOnly {
			p.fail(as, "a SOURCE %s is read-only, so no query can write it", s.Kind).suggest("remove the word SOURCE")
		}
		s.As = p.query()
	}
	return s
}

func (p *parser) sourceKind() SourceKind { return SourceKind(p.choose("STREAM", "TABLE")) }

func (p *parser) ifNotExists() bool {
	if !p.accept("IF", "NOT") {
		return false
	}
	p.expect("EXISTS")
	return true
}

// columnDefs reads an optional list of column declarations.
func (p *parser) columnDefs() []*ColumnDef {
	if !p.at("(") {
		return nil
	}
	return parenthesized(p, p.columnDef)
}

func (p *parser) columnDef() *ColumnDef {
	if p.at("PRIMARY", "KEY") {
		p.fail(p.peek(0), "PRIMARY KEY belongs after the type of each key column").suggest("write, for example, id INT PRIMARY KEY")
	}
	c := &ColumnDef{Name: p.name("the name of a column"), Type: p.dataType()}
	switch {
	case p.accept("KEY"):
		c.Role = KeyColumn
	case p.accept("PRIMARY"):
		p.expect("KEY")
		c.Role = PrimaryKeyColumn
	case p.accept("HEADERS"):
		c.Role = HeadersColumn
	case p.accept("HEADER"):
		p.expect("(")
		c.Role, c.HeaderKey = HeaderColumn, p.stringLiteral("the key of a header").Text
		p.expect(")")
	}
	if p.at("NOT", "NULL") {
		p.fail(p.peek(0), "every column can be NULL").suggest("remove NOT NULL")
	}
	c.Range = p.since(c.Name)
	return c
}

// with reads an optional list of properties, and leaves a query's WITH clause alone.
func (p *parser) with() []*Property {
	if !p.accept("WITH", "(") {
		return nil
	}
	properties := list(p, p.property)
	p.closeList(")")
	for _, property := range properties {
		property.Name.Value = strings.ToUpper(property.Name.Value)
	}
	return properties
}

func (p *parser) property() *Property {
	name := p.peek(0)
	if name.kind != wordToken && name.kind != quotedToken && name.kind != stringToken || name.text == "" {
		p.expected("the name of a property")
	}
	p.advance()
	p.expect("=")
	value := p.literal()
	if t := p.peek(0); value == nil && t.isName() {
		p.expected("a string, a number or a boolean").suggest("write %s", QuoteString(t.spelling))
	} else if value == nil {
		p.expected("a string, a number or a boolean")
	}
	return &Property{p.since(name), Name{name.Range, name.text}, value}
}

func (p *parser) insert() Statement {
	p.expect("INTO")
	target := p.sourceName()
	if p.at("WITH") || p.at("SELECT") {
		return &InsertSelect{Target: target, With: p.with(), Query: p.query()}
	}
	s := &InsertValues{Target: target, Columns: p.columnNames()}
	if p.at("SELECT") {
		p.fail(p.peek(0), "INSERT ... SELECT takes no list of columns").suggest("give the selected columns the target's names with AS")
	}
	if !p.accept("VALUES") {
		p.tried = append(p.tried, "SELECT")
		p.expected("VALUES or SELECT")
	}
	s.Rows = list(p, p.insertedRow)
	return s
}

func (p *parser) insertedRow() *InsertedRow {
	start, row := p.peek(0), &InsertedRow{}
	p.expect("(")
	for _, item := range listUntil(p, ")", p.insertedValue) {
		if item.Header != nil {
			row.Headers = append(row.Headers, item)
		} else {
			row.Values = append(row.Values, item.Expr)
		}
	}
	row.Range = p.since(start)
	return row
}

func (p *parser) insertedValue() *SelectItem {
	start := p.peek(0)
	item := &SelectItem{Expr: p.expression(), Header: p.header()}
	item.Range = p.since(start)
	return item
}

// columnNames reads an optional list of names.
func (p *parser) columnNames() []Name {
	if !p.at("(") {
		return nil
	}
	return parenthesized(p, func() Name { return p.name("the name of a column") })
}

func (p *parser) values() []Expr {
	p.expect("(")
	return listUntil(p, ")", p.expression)
}

func (p *parser) delete() Statement {
	p.expect("FROM")
	s := &Delete{Target: p.sourceName()}
	if !p.accept("WHERE") {
		p.expected("WHERE").suggest("name the rows by their key: DELETE FROM t WHERE id = 1")
	}
	s.Where = p.expression()
	return s
}

func (p *parser) alter() Statement {
	if p.accept("SYSTEM") {
		s := p.set()
		s.System = true
		return s
	}
	return &AlterSource{Kind: p.sourceKind(), Name: p.sourceName(), Add: list(p, func() *ColumnDef {
		p.expect("ADD")
		p.accept("COLUMN")
		return p.columnDef()
	})}
}

func (p *parser) drop() Statement {
	what := p.choose("STREAM", "TABLE", "VIEW", "FUNCTION", "TYPE", "CONNECTOR")
	ifExists := p.accept("IF", "EXISTS")
	switch what {
	case "VIEW":
		return &DropView{IfExists: ifExists, Name: p.sourceName(), Cascade: p.accept("CASCADE")}
	case "FUNCTION":
		return &DropFunction{IfExists: ifExists, Name: p.functionName()}
	case "TYPE":
		return &DropType{IfExists: ifExists, Name: p.name("the name of a type")}
	case "CONNECTOR":
		return &DropConnector{IfExists: ifExists, Name: p.name("the name of a connector")}
	}
	s := &DropSource{Kind: SourceKind(what), IfExists: ifExists, Name: p.sourceName(), Cascade: p.accept("CASCADE")}
	if p.accept("DELETE") {
		p.expect("TOPIC")
		s.DeleteTopic = true
	}
	s.Cascade = s.Cascade || p.accept("CASCADE")
	return s
}
