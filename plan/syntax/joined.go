package syntax

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// JoinedTables names the sources that feed the table side of a script's persistent stream-table joins, or its CHANGES. A query that
// fills one must merge no updates from its start, which is before the statement with the join has run.
//
// It goes by the text alone, so it may name too many. Statements that do not parse are passed over.
func JoinedTables(pieces []Piece, variables map[string]string) []string {
	mayJoin := func(p Piece) bool {
		text := strings.ToUpper(p.SourceText())
		return joinWords.MatchString(text) || strings.Count(text, "CHANGES") > strings.Count(text, "EMIT CHANGES")
	}
	if !slices.ContainsFunc(pieces, mayJoin) {
		return nil
	}
	defined := map[string]string{}
	maps.Copy(defined, variables)
	var statements []Statement
	for _, piece := range pieces {
		parsed, _ := piece.Parse(defined)
		if define, ok := parsed.(*Define); ok {
			maps.DeleteFunc(defined, func(name, _ string) bool { return strings.EqualFold(name, define.Name.Value) })
			defined[define.Name.Value] = define.Value
		}
		statements = append(statements, parsed)
	}
	return JoinedBy(statements)
}

// JoinedBy is JoinedTables for statements that have been parsed.
func JoinedBy(statements []Statement) []string {
	s := joinSearch{tables: map[string]bool{}, filledBy: map[string]*Query{}, joined: map[string]bool{}}
	for _, statement := range statements {
		switch parsed := statement.(type) {
		case *InsertSelect:
			s.findJoins(parsed.Query, true)
		case *CreateView:
			s.findJoins(parsed.As, true)
			s.filledBy[parsed.Name.Value] = parsed.As
		case *CreateSource:
			s.findJoins(parsed.As, parsed.Kind == Stream)
			s.tables[parsed.Name.Value], s.filledBy[parsed.Name.Value] = parsed.Kind == Table, parsed.As
		}
	}
	return slices.Sorted(maps.Keys(s.joined))
}

var joinWords = regexp.MustCompile(`JOIN|(EXISTS|IN)\s*\(`)

// joinSearch is what the statements so far have said, by the names of sources and common tables.
type joinSearch struct {
	tables, joined map[string]bool
	filledBy       map[string]*Query
}

// findJoins marks the right sides of a query's joins that may have a stream on the left. The query may be nil.
func (s *joinSearch) findJoins(q *Query, mayGiveStream bool) {
	if q == nil {
		return
	}
	for _, common := range q.With {
		s.findJoins(common.Query, true)
		s.filledBy[common.Name.Value] = common.Query
	}
	for _, branch := range q.Selects {
		mayReadStream := mayGiveStream || branch.mayGroup()
		for _, relation := range branch.relations() {
			if s.findJoins(relation.Subquery, mayReadStream); relation.Changes {
				s.mark(relation)
			}
		}
		for _, test := range branch.subqueryTests() {
			if s.findJoins(test.Query, true); mayReadStream && branch.From != nil && !s.tables[branch.From.Name.Value] {
				s.mark(&Relation{Subquery: test.Query})
			}
		}
		for _, join := range branch.Joins {
			if join.Within == nil && mayReadStream && (branch.From.Changes || !s.tables[branch.From.Name.Value]) {
				s.mark(join.Right)
			}
		}
	}
}

// mark adds a relation and those that it is made from.
func (s *joinSearch) mark(relation *Relation) {
	q := relation.Subquery
	if name := relation.Name.Value; q == nil && !s.joined[name] {
		s.joined[name], q = true, s.filledBy[name]
	}
	if q == nil {
		return
	}
	for _, branch := range q.Selects {
		for _, source := range branch.relations() {
			s.mark(source)
		}
	}
}

// mayGroup reports whether a SELECT may turn a stream into a table. Any call may be an aggregate's.
func (s *Select) mayGroup() bool {
	groups := len(s.GroupBy) > 0 || s.Distinct
	for _, item := range s.Items {
		Walk(item.Expr, func(e Expr) bool {
			_, isCall := e.(*Call)
			groups = groups || isCall
			return !groups
		})
	}
	return groups
}

// subqueryTests lists each IN and EXISTS of WHERE and of the items.
func (s *Select) subqueryTests() (tests []*SubqueryTest) {
	collect := func(e Expr) bool {
		if test, ok := e.(*SubqueryTest); ok {
			tests = append(tests, test)
		}
		return true
	}
	Walk(s.Where, collect)
	for _, item := range s.Items {
		Walk(item.Expr, collect)
	}
	return tests
}

// relations lists what FROM and the joins name.
func (s *Select) relations() (relations []*Relation) {
	if s.From != nil {
		relations = append(relations, s.From)
	}
	for _, join := range s.Joins {
		relations = append(relations, join.Right)
	}
	return relations
}

// MarkJoined sets Joined on a statement that creates one of the tables.
func MarkJoined(statement Statement, tables []string) {
	if create, ok := statement.(*CreateSource); ok {
		create.Joined = create.Kind == Table && slices.Contains(tables, create.Name.Value)
	}
}
