package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func set(s *syntax.Set, catalog *pb.Catalog, session *pb.Session) (Action, error) {
	p, value, err := parseSetting(s.Name, s.Value)
	switch {
	case err != nil:
		return nil, err
	case p == nil:
		warning := fmt.Sprintf("%s has no effect in Sluice", s.Name.Value)
		if canonicalName(s.Name.Value) == "processing.guarantee" {
			warning += ", where every query runs exactly once"
		}
		if s.System {
			return &Change{Message: "Nothing changed", Warnings: []string{warning}}, nil
		}
		return &SessionChange{Session: copySession(session), Message: "Nothing changed", Warnings: []string{warning}}, nil
	case s.System:
		return &Change{
			Catalog: &pb.CatalogChange{BaseRevision: catalog.GetRevision(), PutProperties: map[string]string{p.name: value}},
			Message: fmt.Sprintf("Set %s to %s for all sessions", p.name, syntax.QuoteString(value)),
		}, nil
	}
	next := withoutProperty(session, p.name)
	next.Properties[p.name] = value
	return &SessionChange{Session: next, Message: fmt.Sprintf("Set %s to %s", p.name, syntax.QuoteString(value))}, nil
}

func unset(s *syntax.Unset, session *pb.Session) (Action, error) {
	next := withoutProperty(session, s.Name.Value)
	if _, err := findProperty(s.Name); err != nil && len(next.GetProperties()) == len(session.GetProperties()) {
		return nil, err
	}
	return &SessionChange{Session: next, Message: "Unset " + s.Name.Value}, nil
}

func define(s *syntax.Define, session *pb.Session) Action {
	if slices.ContainsFunc(session.GetFixedVariables(), isVariable(s.Name.Value)) {
		return &SessionChange{Session: session, Message: s.Name.Value + " keeps the value that --define gave it"}
	}
	next := withoutVariable(session, s.Name.Value)
	next.Variables[s.Name.Value] = s.Value
	return &SessionChange{Session: next, Message: "Defined " + s.Name.Value}
}

func undefine(s *syntax.Undefine, session *pb.Session) Action {
	change := &SessionChange{Session: withoutVariable(session, s.Name.Value), Message: "Undefined " + s.Name.Value}
	if len(change.Session.GetVariables()) == len(session.GetVariables()) {
		change.Warnings = []string{fmt.Sprintf("the variable %s was not defined", s.Name.Value)}
	}
	return change
}

func copySession(session *pb.Session) *pb.Session {
	return &pb.Session{
		Properties: without(session.GetProperties(), nil), Variables: without(session.GetVariables(), nil),
		FixedVariables: slices.Clone(session.GetFixedVariables()),
	}
}

// SessionWith returns a session whose variables hold against DEFINE, which then gives a script's defaults.
func SessionWith(variables map[string]string) *pb.Session {
	return &pb.Session{Variables: variables, FixedVariables: sortedKeys(variables)}
}

func isVariable(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(other, name) }
}

// withoutProperty copies a session, leaving out every spelling of a property.
func withoutProperty(session *pb.Session, name string) *pb.Session {
	next := copySession(session)
	maps.DeleteFunc(next.Properties, func(other, _ string) bool { return canonicalName(other) == canonicalName(name) })
	return next
}

func withoutVariable(session *pb.Session, name string) *pb.Session {
	next := copySession(session)
	maps.DeleteFunc(next.Variables, func(other, _ string) bool { return strings.EqualFold(other, name) })
	next.FixedVariables = slices.DeleteFunc(next.FixedVariables, isVariable(name))
	return next
}
