package plan

import (
	"strconv"

	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// settings are the values of the properties for one statement. Both maps hold
// only properties that have an effect, with canonical names and values.
type settings struct{ system, session map[string]string }

func resolveSettings(catalog *pb.Catalog, session *pb.Session) (settings, error) {
	s := settings{system: catalog.GetProperties(), session: map[string]string{}}
	for _, name := range sortedKeys(session.GetProperties()) {
		p, value, err := parseSetting(syntax.Name{Value: name}, &syntax.Literal{Text: session.GetProperties()[name]})
		if err != nil {
			return s, err
		}
		if p != nil {
			s.session[p.name] = value
		}
	}
	return s, nil
}

func (s settings) lookUp(p *property) (string, Scope) {
	if value, ok := s.session[p.name]; ok {
		return value, SessionScope
	}
	if value, ok := s.system[p.name]; ok {
		return value, SystemScope
	}
	return p.fallback, DefaultScope
}

func (s settings) text(p *property) string {
	value, _ := s.lookUp(p)
	return value
}

func (s settings) on(p *property) bool { return s.text(p) == "true" }

// number returns zero for a property that is unset.
func (s settings) number(p *property) int64 {
	n, _ := strconv.ParseInt(s.text(p), 10, 64)
	return n
}

// require refuses a feature whose switch is off.
func (s settings) require(p *property, at syntax.Node, feature string) error {
	if s.on(p) {
		return nil
	}
	return syntax.Errorf(at, "%s is switched off", feature).Suggest("write SET '%s' = 'true';", p.name)
}

func (s settings) expressions() *pb.ExprSettings {
	return &pb.ExprSettings{
		NestedErrorsFail: !s.on(nestedErrorsNull),
		NullCastsToText:  !s.on(castKeepsNull),
		CollectListLimit: int32(s.number(collectListLimit)),
		CollectSetLimit:  int32(s.number(collectSetLimit)),
	}
}

func (s settings) query() *pb.QuerySettings {
	query := &pb.QuerySettings{
		MergeUpdates:       s.number(cacheBytes) > 0,
		MaxIdleMs:          s.number(maxIdle),
		FailOnBadRecord:    s.on(failOnBadRecord),
		FailOnBadTimestamp: s.on(failOnBadTimestamp),
		UsePartitionTime:   s.text(timeExtractor) == usePartitionTime,
		FailOnWriteError:   s.on(failOnWriteError),
		Expressions:        s.expressions(),
	}
	if s.text(commitInterval) != "" {
		query.CommitIntervalMs = max(1, s.number(commitInterval)) // zero would mean the worker's default
	}
	return query
}

var starts = map[string]bind.Start{"earliest": bind.StartEarliest, "latest": bind.StartLatest}

func (c *compiler) bindOptions(kind bind.Kind) bind.Options {
	s := c.settings
	return bind.Options{
		Kind:         kind,
		Start:        c.startOption(nil),
		Parameters:   c.parameters,
		Expressions:  s.expressions(),
		NoLambdas:    !s.on(allowLambdas),
		NoEmitFinal:  !s.on(allowEmitFinal),
		NoPull:       !s.on(allowPull),
		NoStreamPull: !s.on(allowStreamPull),
		NoTableScan:  !s.on(allowTableScan),
		NoRangeScan:  !s.on(allowRangeScan),
		NoPullLimit:  !s.on(allowPullLimit),
	}
}

// Variables returns the variables to parse a statement with: the session's,
// or none if substitution is switched off.
func Variables(catalog *pb.Catalog, session *pb.Session) map[string]string {
	// Compile reports a bad property.
	if s, err := resolveSettings(catalog, session); err == nil && !s.on(allowVariables) {
		return nil
	}
	return session.GetVariables()
}
