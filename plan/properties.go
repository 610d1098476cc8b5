package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// property is a setting that SET and ALTER SYSTEM can change.
type property struct {
	name     string
	fallback string // the default; empty means unset
	// parse returns a value in its canonical spelling.
	parse func(string) (string, error)
}

var knownProperties = map[string]*property{}

func newProperty(name, fallback string, parse func(string) (string, error)) *property {
	knownProperties[name] = &property{name, fallback, parse}
	return knownProperties[name]
}

var boolean = oneOf("true", "false")

// The properties that have an effect.
var (
	offsetReset    = newProperty("auto.offset.reset", "", resetPolicy)
	cacheBytes     = newProperty("cache.max.bytes.buffering", "10000000", integer(0, math.MaxInt64))
	commitInterval = newProperty("commit.interval.ms", "", integer(0, math.MaxInt32))
	maxIdle        = newProperty("max.task.idle.ms", "0", integer(-1, math.MaxInt64))

	timeExtractor      = newProperty("default.timestamp.extractor", "", extractorClass)
	failOnBadTimestamp = newProperty("ksql.timestamp.throw.on.invalid", "false", boolean)
	failOnBadRecord    = newProperty("ksql.fail.on.deserialization.error", "false", boolean)
	failOnWriteError   = newProperty("ksql.fail.on.production.error", "false", boolean)
	nestedErrorsNull   = newProperty("ksql.nested.error.set.null", "true", boolean)
	castKeepsNull      = newProperty("ksql.cast.strings.preserve.nulls", "true", boolean)
	collectListLimit   = newProperty("ksql.functions.collect_list.limit", "", integer(1, math.MaxInt32))
	collectSetLimit    = newProperty("ksql.functions.collect_set.limit", "", integer(1, math.MaxInt32))

	defaultKeyFormat   = newProperty("ksql.persistence.default.format.key", "KAFKA", formatName)
	defaultValueFormat = newProperty("ksql.persistence.default.format.value", "", formatName)
	wrapSingleValues   = newProperty("ksql.persistence.wrap.single.values", "", boolean)
	sinkTopicPrefix    = newProperty("ksql.output.topic.name.prefix", "", func(text string) (string, error) { return text, nil })

	allowPull         = newProperty("ksql.pull.queries.enable", "true", boolean)
	allowStreamPull   = newProperty("ksql.query.pull.stream.enabled", "true", boolean)
	allowTableScan    = newProperty("ksql.query.pull.table.scan.enabled", "true", boolean)
	allowRangeScan    = newProperty("ksql.query.pull.range.scan.enabled", "true", boolean)
	allowPullLimit    = newProperty("ksql.query.pull.limit.clause.enabled", "true", boolean)
	allowEmitFinal    = newProperty("ksql.suppress.enabled", "true", boolean)
	allowLambdas      = newProperty("ksql.lambdas.enabled", "true", boolean)
	allowReplace      = newProperty("ksql.create.or.replace.enabled", "true", boolean)
	allowInsertValues = newProperty("ksql.insert.into.values.enabled", "true", boolean)
	allowHeaders      = newProperty("ksql.headers.columns.enabled", "true", boolean)
	allowSourceTables = newProperty("ksql.source.table.materialization.enabled", "true", boolean)
	allowVariables    = newProperty("ksql.variable.substitution.enable", "true", boolean)
)

// ignoredProperties tune parts of ksqlDB, Kafka Streams and the Java clients that Sluice does not have.
var ignoredProperties = strings.Fields(`
	processing.guarantee __emit.interval.ms.kstreams.windowed.aggregation__
	__emit.interval.ms.kstreams.outer.join.spurious.results.fix__ topology.optimization
	num.stream.threads num.standby.replicas replication.factor acceptable.recovery.lag
	max.warmup.replicas probing.rebalance.interval.ms buffered.records.per.partition poll.ms
	task.timeout.ms state.cleanup.delay.ms windowstore.changelog.additional.retention.ms
	rocksdb.config.setter metrics.recording.level min.insync.replicas
	acks batch.size buffer.memory compression.type delivery.timeout.ms enable.idempotence linger.ms
	max.block.ms max.in.flight.requests.per.connection max.request.size request.timeout.ms retries
	retry.backoff.ms transaction.timeout.ms send.buffer.bytes receive.buffer.bytes metadata.max.age.ms
	fetch.max.bytes fetch.max.wait.ms fetch.min.bytes heartbeat.interval.ms max.partition.fetch.bytes
	max.poll.interval.ms max.poll.records session.timeout.ms
	ksql.functions.substring.legacy.args ksql.windowed.session.key.legacy ksql.sink.partitions
	ksql.sink.replicas ksql.sink.window.change.log.additional.retention ksql.new.query.planner.enabled
	ksql.rowpartition.rowoffset.enabled ksql.runtime.feature.shared.enabled ksql.suppress.buffer.size.bytes
	ksql.internal.topic.replicas ksql.internal.topic.min.insync.replicas
	ksql.query.push.v2.enabled ksql.query.push.v2.registry.installed ksql.query.push.v2.interpreter.enabled
	ksql.query.push.v2.continuation.tokens.enabled ksql.query.push.v2.alos.enabled
	ksql.query.pull.interpreter.enabled ksql.query.pull.enable.standby.reads ksql.query.pull.max.allowed.offset.lag
	ksql.query.pull.consistency.token.enabled ksql.query.pull.metrics.enabled
	ksql.query.retry.backoff.initial.ms ksql.query.retry.backoff.max.ms ksql.query.error.max.queue.size
	ksql.query.persistent.max.bytes.buffering.total ksql.query.transient.max.bytes.buffering.total`)

const usePartitionTime = "UsePartitionTimeOnInvalidTimestamp"

// extractorClass accepts the classes of Kafka Streams that take a record's own time.
func extractorClass(text string) (string, error) {
	switch class := strings.TrimSpace(text[strings.LastIndexByte(text, '.')+1:]); class {
	case "FailOnInvalidTimestamp", "LogAndSkipOnInvalidTimestamp":
		return class, nil
	case usePartitionTime, "UsePreviousTimeOnInvalidTimestamp":
		return usePartitionTime, nil
	}
	return "", errors.New("a Java class cannot give a record's time; name a column in WITH (TIMESTAMP = '...')")
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(strings.TrimSpace(text)); slices.Contains(choices, text) {
			return text, nil
		}
		return "", errors.New("it takes " + strings.Join(choices, " or "))
	}
}

func integer(low, high int64) func(string) (string, error) {
	return func(text string) (string, error) {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || n < low || n > high {
			return "", fmt.Errorf("it takes a whole number from %d to %d", low, high)
		}
		return strconv.FormatInt(n, 10), nil
	}
}

func formatName(text string) (string, error) {
	f, err := format.Parse(strings.TrimSpace(text))
	return format.Name(f), err
}

// canonicalName strips the prefixes that ksqlDB allows before a Kafka Streams or client setting.
func canonicalName(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	for _, prefix := range []string{"ksql.streams.", "main.", "restore.", "consumer.", "producer.", "topic."} {
		name = strings.TrimPrefix(name, prefix)
	}
	if name == "statestore.cache.max.bytes" {
		return cacheBytes.name
	}
	return name
}

// findProperty returns nil, and no error, for a property that is accepted but has no effect.
func findProperty(name syntax.Name) (*property, error) {
	canonical := canonicalName(name.Value)
	if p := knownProperties[canonical]; p != nil || slices.Contains(ignoredProperties, canonical) {
		return p, nil
	}
	with := strings.ToUpper(strings.ReplaceAll(strings.TrimPrefix(canonical, "ksql."), ".", "_"))
	if known, ok := withProperties[with]; ok {
		return nil, syntax.Errorf(name, "%s is not a property of the session", syntax.QuoteString(name.Value)).
			Suggest("write WITH (%s = ...) in %s", with, usageNames[known.usage])
	}
	return nil, syntax.Errorf(name, "unknown property %s", syntax.QuoteString(name.Value)).Suggest("SHOW PROPERTIES lists them").
		SuggestNearest(canonical, append(sortedKeys(knownProperties), ignoredProperties...))
}

// parseSetting is findProperty for a property with a value, which it returns in canonical spelling.
func parseSetting(name syntax.Name, value *syntax.Literal) (*property, string, error) {
	p, err := findProperty(name)
	if p == nil {
		return nil, "", err
	}
	canonical, err := p.parse(value.Text)
	if err != nil {
		return nil, "", syntax.Errorf(value, "bad value for %s: %w", p.name, err)
	}
	return p, canonical, nil
}

// CheckProperty returns a *syntax.Error unless SET accepts the name and the value.
func CheckProperty(name, value string) error {
	_, _, err := parseSetting(syntax.Name{Value: name}, &syntax.Literal{Text: value})
	return err
}

// Scope tells where a property's value comes from.
type Scope string

// The scopes, each of which overrides the one before.
const (
	DefaultScope Scope = "DEFAULT"
	SystemScope  Scope = "SYSTEM"
	SessionScope Scope = "SESSION"
)

// Property is a row of SHOW PROPERTIES. An empty value means unset.
type Property struct {
	Name, Value, Default string
	Scope                Scope
}

// Properties lists, by name, the properties that have an effect.
func Properties(catalog *pb.Catalog, session *pb.Session) ([]Property, error) {
	s, err := resolveSettings(catalog, session)
	if err != nil {
		return nil, err
	}
	var rows []Property
	for _, name := range sortedKeys(knownProperties) {
		p := knownProperties[name]
		value, scope := s.lookUp(p)
		rows = append(rows, Property{name, value, p.fallback, scope})
	}
	return rows, nil
}
