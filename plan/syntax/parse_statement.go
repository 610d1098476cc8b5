package syntax

import "strings"

func (p *parser) wholeStatement() Statement {
	s := p.statement()
	if !p.accept(";") && p.peek(0).kind != endToken {
		misplaced := p.peek(0).kind == wordToken && p.peek(0).text == "WITH" && p.peek(1).text == "("
		if f := p.expected(`";"`); misplaced {
			f.suggest("properties go in one list before the query, as in CREATE STREAM name WITH (...) AS SELECT; " +
				"a SELECT by itself takes none, and starts where SET 'auto.offset.reset' says")
		}
	}
	if t := p.peek(0); t.kind != endToken {
		p.fail(t, "only one statement can be given here")
	}
	return s
}

// setRange lets statement fill in the range, so that the rules below need not.
func (r *Range) setRange(to Range) { *r = to }

func (p *parser) statement() Statement {
	start := p.peek(0)
	s := p.statementBody()
	s.setRange(p.since(start))
	return s
}

func (p *parser) statementBody() Statement {
	start := p.peek(0)
	switch {
	case p.at("SELECT"), p.at("WITH"):
		return p.query()
	case p.accept("CREATE"):
		return p.create()
	case p.accept("INSERT"):
		return p.insert()
	case p.accept("DELETE"):
		return p.delete()
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("TERMINATE"), p.accept("PAUSE"), p.accept("RESUME"):
		return p.controlQuery(ControlVerb(start.text))
	case p.accept("REBUILD"):
		return &Rebuild{ID: p.name("the id of a query"), With: p.with()}
	case p.accept("CANCEL"):
		p.expect("REBUILD")
		return &Rebuild{Cancel: true, ID: p.name("the id of a query")}
	case p.accept("SHOW"), p.accept("LIST"):
		return p.show()
	case p.accept("DESCRIBE"):
		return p.describe()
	case p.accept("EXPLAIN"):
		return p.explain()
	case p.accept("PRINT"):
		return p.print()
	case p.accept("SET", "CLI"):
		return p.setCLI()
	case p.accept("SET"):
		return p.set()
	case p.accept("UNSET"):
		return &Unset{Name: p.propertyName()}
	case p.accept("DEFINE"):
		name := p.variableName()
		p.expect("=")
		return &Define{Name: name, Value: p.stringLiteral("a value").Text}
	case p.accept("UNDEFINE"):
		return &Undefine{Name: p.variableName()}
	case p.accept("ASSERT"):
		return p.assert()
	case p.accept("RUN"):
		p.expect("SCRIPT")
		return &RunScript{Path: p.path()}
	case p.accept("SPOOL"):
		if p.accept("OFF") {
			return &Spool{}
		}
		return &Spool{Path: p.path()}
	}
	p.tried = append(p.tried, "SELECT")
	p.expected("a statement, such as SELECT, CREATE, INSERT or SHOW")
	return &Query{}
}

func (p *parser) path() string {
	path := p.stringLiteral("the name of a file")
	if path.Text == "" {
		p.fail(path, "the name of the file is empty")
	}
	return path.Text
}

func (p *parser) variableName() Name {
	t := p.peek(0)
	if t.kind != wordToken {
		p.expected("the name of a variable")
	}
	return Name{p.advance().Range, t.spelling}
}

func (p *parser) propertyName() Name {
	name := p.stringLiteral("the name of a property")
	return Name{name.Range, name.Text}
}

func (p *parser) set() *Set {
	name := p.propertyName()
	p.expect("=")
	return &Set{Name: name, Value: p.stringLiteral("a value")}
}

func (p *parser) setCLI() Statement {
	switch {
	case p.accept("WRAP"):
		return &SetCLI{Option: "WRAP", Value: p.choose("ON", "OFF")}
	case p.accept("COLUMN", "-", "WIDTH"):
		return &SetCLI{Option: "COLUMN-WIDTH", Value: Format(p.count("the width"))}
	}
	p.expected("WRAP or COLUMN-WIDTH")
	return &SetCLI{}
}

var listings = []Listing{
	Streams, Tables, Views, Queries, Topics, AllTopics, Functions, Types, Properties, Variables,
	Connectors, SourceConnectors, SinkConnectors, ConnectorPlugins,
}

func (p *parser) show() Statement {
	for _, what := range listings {
		if p.accept(strings.Fields(string(what))...) {
			extensible := what == Streams || what == Tables || what == Queries || what == Topics || what == AllTopics
			return &Show{What: what, Extended: extensible && p.accept("EXTENDED")}
		}
	}
	p.expected("STREAMS, TABLES, VIEWS, QUERIES, TOPICS, FUNCTIONS, TYPES, PROPERTIES, VARIABLES or CONNECTORS")
	return &Show{}
}

func (p *parser) describe() Statement {
	switch {
	case p.accept("STREAMS"):
		return &DescribeSources{Kind: Stream, Extended: p.accept("EXTENDED")}
	case p.accept("TABLES"):
		return &DescribeSources{Kind: Table, Extended: p.accept("EXTENDED")}
	case p.peek(1).isName() && p.accept("FUNCTION"):
		return &DescribeFunction{Name: p.functionName()}
	case p.accept("TOPIC"):
		return &DescribeTopic{Topic: p.externalName("the name of a topic"), Limit: p.limit()}
	case p.accept("CONNECTOR"):
		return &DescribeConnector{Name: p.name("the name of a connector")}
	case p.at("EXTENDED"), p.at("STREAM"), p.at("TABLE"), p.at("VIEW"):
		p.expected("the name of a stream or table").suggest("write DESCRIBE name, or DESCRIBE name EXTENDED")
	}
	return &DescribeSource{Name: p.sourceName(), Extended: p.accept("EXTENDED")}
}

func (p *parser) explain() Statement {
	if next := p.peek(1); next.kind == endToken || next.is(";") {
		return &Explain{QueryID: p.name("a statement or the id of a query")}
	}
	if p.at("EXPLAIN") {
		p.fail(p.peek(0), "EXPLAIN cannot explain itself")
	}
	return &Explain{Statement: p.statement()}
}

func (p *parser) print() Statement {
	s := &Print{Topic: p.externalName("the name of a topic"), Interval: 1}
	if p.accept("FROM") {
		p.expect("BEGINNING")
		s.FromBeginning = true
	}
	if p.accept("INTERVAL") || p.accept("SAMPLE") {
		interval := p.count("the interval")
		if s.Interval = interval.Int; s.Interval == 0 {
			p.fail(interval, "the interval must be at least 1")
		}
	}
	s.Limit = p.limit()
	return s
}

func (p *parser) assert() Statement {
	if p.accept("NOT") {
		p.expect("EXISTS")
		return p.assertExternal(p.choose("TOPIC", "SCHEMA"), true)
	}
	switch what := p.choose("TOPIC", "SCHEMA", "VALUES", "NULL", "STREAM", "TABLE"); what {
	case "VALUES":
		return p.assertValues("VALUES")
	case "NULL":
		p.expect("VALUES")
		return p.assertValues("KEY")
	case "STREAM", "TABLE":
		return &AssertSource{Kind: SourceKind(what), Name: p.sourceName(), Columns: p.columnDefs(), With: p.with()}
	default:
		return p.assertExternal(what, false)
	}
}

func (p *parser) assertValues(listKeyword string) Statement {
	s := &AssertValues{Tombstone: listKeyword == "KEY", Target: p.sourceName(), Columns: p.columnNames()}
	p.expect(listKeyword)
	s.Values = p.values()
	return s
}

func (p *parser) assertExternal(what string, notExists bool) Statement {
	if what == "TOPIC" {
		return &AssertTopic{NotExists: notExists, Topic: p.externalName("the name of a topic"), With: p.with(), Timeout: p.timeout()}
	}
	s := &AssertSchema{NotExists: notExists}
	if p.accept("SUBJECT") {
		s.Subject = p.externalName("the name of a subject")
	}
	if p.accept("ID") {
		s.ID = p.count("the id of a schema")
	}
	if s.Subject.Value == "" && s.ID == nil {
		p.expected("SUBJECT or ID")
	}
	s.Timeout = p.timeout()
	return s
}

func (p *parser) timeout() *Duration {
	if !p.accept("TIMEOUT") {
		return nil
	}
	return p.duration()
}

func (p *parser) controlQuery(verb ControlVerb) *ControlQuery {
	s := &ControlQuery{Verb: verb, All: p.accept("ALL")}
	if !s.All {
		s.ID = p.name("the id of a query, or ALL")
	}
	if s.SkipLost = verb == Resume && p.accept("SKIP"); s.SkipLost {
		p.expect("LOST")
		p.expect("INPUT")
	}
	return s
}
