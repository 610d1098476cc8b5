package syntax

import (
	"slices"
	"strings"
)

// Uses has the names in a statement that the catalog must supply. Built-in types and functions are among them.
type Uses struct {
	// Relations are streams, tables and views.
	Relations, Types, Functions []Name
}

// UsesOf returns what a statement that defines something is built on.
func UsesOf(statement Statement) (u Uses) {
	switch s := statement.(type) {
	case *CreateSource:
		u.addColumns(s.Columns)
		u.addQuery(s.As, nil)
	case *InsertSelect:
		u.Relations = append(u.Relations, s.Target)
		u.addQuery(s.Query, nil)
	case *InsertValues:
		u.Relations = append(u.Relations, s.Target)
	case *CreateView:
		u.addQuery(s.As, nil)
	case *CreateFunction:
		u.addColumns(s.Parameters)
		u.addType(s.Returns)
		u.addExpr(s.Body, nil)
	case *CreateType:
		u.addType(s.Type)
	}
	return u
}

func (u *Uses) addColumns(columns []*ColumnDef) {
	for _, column := range columns {
		u.addType(column.Type)
	}
}

func (u *Uses) addType(t *Type) {
	if t == nil {
		return
	}
	if t.Kind == NamedType {
		u.Types = append(u.Types, Name{Range: t.Range, Value: t.Name})
	}
	u.addType(t.Key)
	u.addType(t.Element)
	for _, field := range t.Fields {
		u.addType(field.Type)
	}
}

// addQuery takes a query that may be nil, and the names of the common tables around it.
func (u *Uses) addQuery(q *Query, common []string) {
	if q == nil {
		return
	}
	for _, table := range q.With {
		u.addQuery(table.Query, common)
		common = append(slices.Clip(common), table.Name.Value)
	}
	for _, branch := range q.Selects {
		for _, relation := range branch.relations() {
			if u.addQuery(relation.Subquery, common); relation.Subquery == nil && !slices.Contains(common, relation.Name.Value) {
				u.Relations = append(u.Relations, relation.Name)
			}
		}
		for _, item := range branch.Items {
			u.addExpr(item.Expr, common)
		}
		for _, join := range branch.Joins {
			u.addExpr(join.On, common)
		}
		for _, e := range slices.Concat(branch.GroupBy, branch.PartitionBy, []Expr{branch.Where, branch.Having, branch.Qualify}) {
			u.addExpr(e, common)
		}
	}
	for _, item := range q.OrderBy {
		u.addExpr(item.Expr, common)
	}
}

func (u *Uses) addExpr(e Expr, common []string) {
	Walk(e, func(e Expr) bool {
		switch e := e.(type) {
		case *Cast:
			u.addType(e.Type)
		case *Call:
			u.Functions = append(u.Functions, e.Name)
		case *SubqueryTest:
			u.addQuery(e.Query, common)
		}
		return true
	})
}

// UndefinedInString returns the first ${name} in a statement's strings that is no variable, and the string that has it.
// The name is empty if there is none.
func (p Piece) UndefinedInString(variables map[string]string) (name string, at Range) {
	s := substitution{variables: variables}
	l := newLexer(p.Range)
	for t := l.next(); t.kind != endToken; t = l.next() {
		if t.kind != stringToken {
			continue
		}
		for _, rest := range strings.Split(t.text, "${")[1:] {
			name := leadingVariable("${" + rest)
			if _, defined := s.lookUp(name); name != "" && !defined {
				return name, t.Range
			}
		}
	}
	return "", Range{}
}
