package plan

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/suggest"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// usage is a set of the statements that take a WITH list.
type usage uint8

const (
	overTopic usage = 1 << iota
	asSelect
	insertInto
	rebuildStatement
	anyCreate = overTopic | asSelect
	anyQuery  = asSelect | insertInto
	anyStart  = anyQuery | rebuildStatement
)

var usageNames = map[usage]string{
	overTopic:                   "CREATE over an existing topic",
	asSelect:                    "CREATE ... AS SELECT",
	insertInto:                  "INSERT INTO ... SELECT",
	rebuildStatement:            "REBUILD",
	asSelect | rebuildStatement: "CREATE TABLE ... AS SELECT and REBUILD",
	anyStart:                    "CREATE ... AS SELECT and INSERT INTO ... SELECT",
	anyCreate:                   "CREATE",
	anyQuery:                    "CREATE ... AS SELECT and INSERT INTO ... SELECT",
}

var properPlaces = map[usage]string{
	anyCreate: "write it in the definition of the stream or table that it describes",
	anyQuery:  onEachQuery,
	anyStart:  onEachQuery,
}

const onEachQuery = "write it on each query that reads this source, as in CREATE STREAM name WITH (...) AS SELECT"

// stringExamples show the form of the strings that are easily taken for numbers.
var stringExamples = map[string]string{
	gracePeriod: "5 SECONDS", "HISTORY": "1 HOUR", "IDLE_TIMEOUT": "30 SECONDS", "TTL": "7 DAYS", "TIME_AHEAD": "30 DAYS", "WINDOW_SIZE": "1 HOUR", startOffsets: "0:120, 1:98",
}

// withProperty says where a WITH property may appear, and what values it takes.
type withProperty struct {
	usage usage
	parse func(string) (string, error) // nil: a string
}

var withProperties = map[string]withProperty{
	"KAFKA_TOPIC":  {anyCreate, nil},
	"PARTITIONS":   {anyCreate, integer(1, limits.TopicPartitions)},
	"REPLICAS":     {anyCreate, integer(1, math.MaxInt16)},
	"RETENTION_MS": {anyCreate, integer(-1, math.MaxInt64)},
	"TTL":          {anyCreate | insertInto, nil},
	gracePeriod:    {anyQuery, nil},
	"HISTORY":      {anyCreate, nil},
	"PRELOAD":      {anyCreate, boolean},
	"BROADCAST":    {anyCreate, boolean},
	"IDLE_TIMEOUT": {anyQuery, nil},
	parallelism:    {anyQuery, integer(1, limits.Parallelism)},

	"FORMAT":                                 {anyCreate, formatName},
	"KEY_FORMAT":                             {anyCreate, formatName},
	"VALUE_FORMAT":                           {anyCreate, formatName},
	"KEY_DELIMITER":                          {anyCreate, nil},
	"VALUE_DELIMITER":                        {anyCreate, nil},
	"KEY_SCHEMA_ID":                          {anyCreate, integer(1, math.MaxInt32)},
	"VALUE_SCHEMA_ID":                        {anyCreate, integer(1, math.MaxInt32)},
	"KEY_SCHEMA_FULL_NAME":                   {anyCreate, nil},
	"VALUE_SCHEMA_FULL_NAME":                 {anyCreate, nil},
	"VALUE_AVRO_SCHEMA_FULL_NAME":            {anyCreate, nil},
	"KEY_PROTOBUF_NULLABLE_REPRESENTATION":   {anyCreate, oneOf("optional", "wrapper")},
	"VALUE_PROTOBUF_NULLABLE_REPRESENTATION": {anyCreate, oneOf("optional", "wrapper")},
	"VALUE_TIME_ENCODING":                    {anyCreate, oneOf("epoch", "iso8601")},
	recordType:                               {overTopic, nil},
	"WRAP_SINGLE_VALUE":                      {anyCreate, boolean},

	envelope:        {overTopic, oneOf("debezium")},
	timeUnit:        {overTopic, nil},
	decimalEncoding: {overTopic, oneOf("number", "base64")},

	"TIMESTAMP":        {anyCreate, nil},
	"TIMESTAMP_FORMAT": {anyCreate, nil},
	"TIME_AHEAD":       {anyCreate, nil},
	"WINDOW_TYPE":      {overTopic, oneOf("tumbling", "hopping", "session")},
	"WINDOW_SIZE":      {overTopic, nil},
	"WINDOW_TIME_ZONE": {overTopic, nil},

	"SOURCE_CONNECTOR":     {overTopic, nil},
	"SOURCED_BY_CONNECTOR": {overTopic, nil},
	"QUERY_ID":             {insertInto, nil},

	startTimestamp:  {anyStart, instant},
	startOffsets:    {anyStart, nil},
	startGroup:      {anyStart, nil},
	onChange:        {anyQuery, oneOf("refuse", "rebuild")},
	existingRows:    {asSelect | rebuildStatement, oneOf("keep", "delete")},
	onError:         {anyQuery, oneOf("skip", "fail", "dead_letter")},
	deadLetterTopic: {anyQuery, nil},
}

// IsQueryProperty tells whether a WITH property is about a statement's query, and not about what it writes.
func IsQueryProperty(name string) bool { return withProperties[name].usage&overTopic == 0 }

// withList is a checked WITH list, by name. A value's Text is canonical.
type withList map[string]*syntax.Property

func checkWith(properties []*syntax.Property, in usage) (withList, error) {
	with := withList{}
	for _, p := range properties {
		name := p.Name.Value
		known, ok := withProperties[name]
		switch {
		case name == "CLEANUP_POLICY":
			return nil, syntax.Errorf(p, "CLEANUP_POLICY cannot be set: a stream's topic gets delete, and a table's compact").Suggest("remove it")
		case name == "KEY":
			return nil, syntax.Errorf(p, "KEY is not a property").Suggest("write KEY or PRIMARY KEY after the column's type")
		case !ok:
			return nil, syntax.Errorf(p.Name, "unknown WITH property %s", name).Suggest("%s", suggestProperty(name))
		case known.usage&in == 0:
			return nil, syntax.Errorf(p.Name, "%s is only for %s, not for %s", name, usageNames[known.usage], usageNames[in]).
				Suggest("%s", cmp.Or(properPlaces[known.usage], "remove it"))
		case with[name] != nil:
			return nil, syntax.Errorf(p, "%s is given twice", name)
		}
		value := *p.Value
		if known.parse != nil {
			var err error
			if value.Text, err = known.parse(value.Text); err != nil {
				return nil, syntax.Errorf(p.Value, "bad value for %s: %w", name, err)
			}
		} else if value.Kind != syntax.StringLiteral {
			return nil, syntax.Errorf(p.Value, "%s takes a string in single quotes", name).
				Suggest("write, for example, %s", syntax.QuoteString(cmp.Or(stringExamples[name], value.Text)))
		}
		with[name] = &syntax.Property{Range: p.Range, Name: p.Name, Value: &value}
	}
	return with, nil
}

// otherNames has words that other systems use for a property.
var otherNames = [][2]string{{"DLQ", deadLetterTopic}, {"DEAD", deadLetterTopic}, {"ERROR", onError}, {"OFFSET", startOffsets}, {"GLOBAL", "BROADCAST"}, {"IDLE", "IDLE_TIMEOUT"}, {"FUTURE", "TIME_AHEAD"}, {"TASKS", parallelism}}

// suggestProperty also finds a property by a part of its name, as TOPIC is of KAFKA_TOPIC.
func suggestProperty(name string) string {
	known := sortedKeys(withProperties)
	if question := suggest.DidYouMean(name, known); question != "" {
		return question
	}
	slices.SortStableFunc(known, func(a, b string) int { return len(a) - len(b) })
	if i := slices.IndexFunc(known, func(other string) bool { return strings.Contains(other, name) }); i >= 0 {
		return "did you mean " + known[i] + "?"
	}
	for _, other := range otherNames {
		if strings.Contains(name, other[0]) {
			return "did you mean " + other[1] + "?"
		}
	}
	return ""
}

// text returns "" for a property that is absent.
func (w withList) text(name string) string {
	if p := w[name]; p != nil {
		return p.Value.Text
	}
	return ""
}

// number returns zero for a property that is absent.
func (w withList) number(name string) int64 {
	n, _ := strconv.ParseInt(w.text(name), 10, 64)
	return n
}

// at returns the first of the named properties that is present, or else the fallback.
func (w withList) at(fallback syntax.Node, names ...string) syntax.Node {
	for _, name := range names {
		if p := w[name]; p != nil {
			return p
		}
	}
	return fallback
}

// exclude refuses a list that has both properties.
func (w withList) exclude(one, other, why string) error {
	if w[one] != nil && w[other] != nil {
		return syntax.Errorf(w[other], "%s and %s cannot both be given: %s", one, other, why).Suggest("remove one")
	}
	return nil
}
