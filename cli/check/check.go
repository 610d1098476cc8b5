// Package check compiles SQL scripts with no server, broker or schema registry. It reports what
// Sluice would refuse, and where it would give other results than ksqlDB. Topics are taken to
// exist. A Checker remembers what earlier scripts defined, and is not safe to share.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/apply"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Kind tells what a finding means.
type Kind string

// The kinds of finding. Only an Error keeps a script from running.
const (
	Error     Kind = "error"
	Warning   Kind = "warning"
	Differs   Kind = "differs from ksqlDB"
	Caution   Kind = "as in ksqlDB, unlike standard SQL"
	Unchecked Kind = "not checked"
)

// Finding is one remark on a place in a script.
type Finding struct {
	Kind    Kind
	At      syntax.Range
	Message string
}

// Checker stands in for a cluster that starts empty.
type Checker struct {
	catalog *pb.Catalog
	session *pb.Session
	world   world
	// unknown holds the sources whose definitions could not be compiled.
	unknown map[string]bool
	// path is that of the script, beside which its modules are.
	path string
	// mentioned has the differences that are pointed out only once.
	mentioned remarks
}

// New returns a checker with an empty catalog.
func New() *Checker {
	return &Checker{world: world{topics: map[string]*plan.TopicInfo{}, schemas: registry.NewMemory()}, unknown: map[string]bool{}}
}

// Script checks each statement in turn, and goes on after a mistake. It also returns how many there are.
func (c *Checker) Script(ctx context.Context, text string) (findings []Finding, statements int) {
	pieces := syntax.Split(text).Statements
	for _, piece := range pieces {
		statement, err := piece.Parse(plan.Variables(c.catalog, c.session))
		findings = append(findings, c.judge(ctx, piece.Range, statement, err)...)
	}
	return findings, len(pieces)
}

// judge checks a statement, or explains the error of parsing it. A finding with no place of its own gets that of the whole.
func (c *Checker) judge(ctx context.Context, whole syntax.Range, statement syntax.Statement, err error) (findings []Finding) {
	if err == nil {
		findings, err = c.statement(ctx, statement)
	}
	if err != nil {
		findings = []Finding{c.failure(statement, err)}
	}
	for i := range findings {
		if findings[i].At.SourceText() == "" {
			findings[i].At = whole
		}
	}
	return findings
}

func (c *Checker) statement(ctx context.Context, statement syntax.Statement) ([]Finding, error) {
	if script, ok := statement.(*syntax.RunScript); ok {
		return []Finding{{Unchecked, script.Span(), "RUN SCRIPT is not followed; give its file to sluice check too"}}, nil
	}
	if _, ok := statement.(*syntax.Spool); ok {
		return nil, nil
	}
	if err := plan.AttachModule(statement, wasm.Beside(c.path)); err != nil {
		return nil, err
	}
	c.world.expect(statement)
	action, err := plan.Compile(ctx, statement, c.catalog, c.session, nil, &c.world)
	var findings []Finding
	add := func(kind Kind, messages []string) {
		for _, message := range messages {
			findings = append(findings, Finding{Kind: kind, Message: message})
		}
	}
	if err == nil {
		add(Differs, paddedKeys(statement))
	}
	switch a := action.(type) {
	case *plan.SessionChange:
		c.session = a.Session
		add(Warning, a.Warnings)
	case *plan.Change:
		add(Warning, a.Warnings)
		for _, query := range a.Catalog.GetPutQueries() {
			if query.Id == a.QueryID {
				add(Differs, differences(query.Plan.Fragments...))
				add(Differs, c.startDifference(statement, query))
				add(Differs, replacementDifference(query))
				add(Differs, c.defaultDifferences(query))
				add(Caution, cautions(query.Plan.Fragments...))
			}
		}
		err = c.apply(ctx, a)
	case *plan.Push:
		add(Differs, differences(a.Query.Plan.Fragments...))
		add(Caution, cautions(a.Query.Plan.Fragments...))
	case *plan.Pull:
		add(Differs, differences(a.Plan.Fragment))
		add(Caution, cautions(a.Plan.Fragment))
	}
	return findings, err
}

func (c *Checker) apply(ctx context.Context, change *plan.Change) (err error) {
	for _, source := range change.Catalog.GetPutSources() {
		delete(c.unknown, source.Name)
	}
	for _, view := range change.Catalog.GetPutViews() {
		delete(c.unknown, view.Name)
	}
	for _, function := range change.Catalog.GetPutFunctions() {
		delete(c.unknown, function.Name)
	}
	c.catalog, err = apply.InMemory(ctx, change, c.catalog, &c.world, c.world.schemas)
	return err
}

// failure tells a mistake from a statement that cannot be judged here. The statement may be nil.
func (c *Checker) failure(statement syntax.Statement, err error) Finding {
	finding := Finding{Kind: Error, Message: err.Error()}
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		finding.At, finding.Message = mistake.Range, mistake.Message
		if mistake.Suggestion != "" {
			finding.Message += "; " + mistake.Suggestion
		}
	}
	// The error about a missing source points at its name.
	if name, err := syntax.ParseName(finding.At.SourceText()); err == nil && c.unknown[name] {
		finding.Kind, finding.Message = Unchecked, fmt.Sprintf("the definition of %s is not known", syntax.QuoteName(name))
	}
	if create, ok := statement.(*syntax.CreateFunction); ok && c.catalog.GetFunctions()[create.Name.Value] == nil {
		c.unknown[create.Name.Value] = true
	}
	if create, ok := statement.(*syntax.CreateView); ok && c.catalog.GetViews()[create.Name.Value] == nil {
		c.unknown[create.Name.Value] = true
	}
	if create, ok := statement.(*syntax.CreateSource); ok && c.catalog.GetSources()[create.Name.Value] == nil {
		if c.unknown[create.Name.Value] = true; c.world.askedRegistry && takesColumnsFromRegistry(create) {
			return Finding{Unchecked, create.Name.Span(), "its columns come from the schema registry; declare them to have it checked"}
		}
	}
	return finding
}

func takesColumnsFromRegistry(s *syntax.CreateSource) bool {
	keys := slices.ContainsFunc(s.Columns, func(c *syntax.ColumnDef) bool { return c.Role != syntax.ValueColumn })
	values := slices.ContainsFunc(s.Columns, func(c *syntax.ColumnDef) bool { return c.Role == syntax.ValueColumn })
	return s.As == nil && (!keys || !values) || hasProperty(s, "_SCHEMA_ID")
}

func hasProperty(s *syntax.CreateSource, suffix string) bool {
	return slices.ContainsFunc(s.With, func(p *syntax.Property) bool { return strings.HasSuffix(p.Name.Value, suffix) })
}

// world is the plan.Environment of a checker.
type world struct {
	topics  map[string]*plan.TopicInfo
	schemas registry.Client
	// These are about the statement being compiled.
	needsTopic, shapesTopic, askedRegistry bool
}

// assumed describes a topic that a script reads and does not create.
var assumed = &plan.TopicInfo{Partitions: 1}

func (w *world) expect(statement syntax.Statement) {
	create, ok := statement.(*syntax.CreateSource)
	overTopic := ok && create.As == nil
	w.shapesTopic = overTopic && hasProperty(create, "PARTITIONS")
	w.needsTopic, w.askedRegistry = overTopic && !w.shapesTopic, false
}

func (w *world) DescribeTopic(_ context.Context, name string) (*plan.TopicInfo, error) {
	switch {
	case w.needsTopic && w.topics[name] == nil:
		w.topics[name] = assumed
	case w.shapesTopic && w.topics[name] == assumed:
		return nil, nil
	}
	return w.topics[name], nil
}

func (w *world) Registry() registry.Client {
	w.askedRegistry = true
	return w.schemas
}

func (*world) Positions() plan.Positions { return nil }
func (*world) NewUID() string            { return "check" }
func (*world) Now() time.Time            { return time.Now() }

// CreateTopic implements apply.Topics.
func (w *world) CreateTopic(_ context.Context, topic plan.NewTopic) error {
	w.topics[topic.Name] = &plan.TopicInfo{Partitions: topic.Partitions, Replicas: topic.Replicas}
	return nil
}

// DeleteTopic implements apply.Topics.
func (w *world) DeleteTopic(name string) { delete(w.topics, name) }
