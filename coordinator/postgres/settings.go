package postgres

import (
	"context"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// setting is one of PostgreSQL's that clients read or set.
type setting struct {
	name, initial string
	// reported is set if the client is told of each change.
	reported bool
	// only is set if the value cannot change. It matches the ways to ask for that value.
	only *regexp.Regexp
}

const (
	defaultReadOnly     = "default_transaction_read_only"
	transactionReadOnly = "transaction_read_only"
	statementTimeout    = "statement_timeout"
	timeZone            = "TimeZone"
)

func fixed(name, value string, reported bool, spellings ...string) setting {
	return setting{name, value, reported, regexp.MustCompile("(?i)^(" + strings.Join(append(spellings, regexp.QuoteMeta(value)), "|") + ")$")}
}

// in returns the setting's value among some, or else its default.
func (s setting) in(values map[string]string) string {
	if value, found := values[s.name]; found {
		return value
	}
	return s.initial
}

// ownSettings are those that mean something here, or that differ from PostgreSQL's defaults.
var ownSettings = []setting{
	fixed("server_version", catalog.Version, true),
	fixed("server_version_num", catalog.VersionNumber, false),
	fixed("server_encoding", "UTF8", true),
	fixed("client_encoding", "UTF8", true, "'?utf.?8'?", "unicode", "sql_ascii"),
	fixed("DateStyle", "ISO, MDY", true, "iso.*"),
	fixed(timeZone, "UTC", true, "(etc/)?(utc|gmt)", "z", `(utc|gmt)?[-+]?0+(:00)?`),
	fixed("integer_datetimes", "on", true),
	fixed("standard_conforming_strings", "on", true, "true"),
	fixed("is_superuser", "off", true),
	fixed("in_hot_standby", "off", true),
	fixed("bytea_output", "hex", false),
	fixed("transaction_isolation", "read committed", false, "read uncommitted"),
	fixed("default_transaction_isolation", "read committed", false, "read uncommitted"),
	fixed("max_identifier_length", "255", false),
	fixed("max_index_keys", "32", false),
	fixed("lc_collate", "C", false),
	fixed("lc_ctype", "C", false),
	{name: defaultReadOnly, initial: "off", reported: true},
	{name: transactionReadOnly, initial: "off"},
	{name: statementTimeout, initial: "0"},
	{name: "application_name", reported: true},
	{name: "IntervalStyle", initial: "postgres", reported: true},
	{name: "search_path", initial: catalog.Schema},
	{name: "lc_messages", initial: "C"},
}

// allSettings is by name in lower case. It adds the rest of PostgreSQL's, which can be set and read back, and change nothing.
var allSettings = sync.OnceValue(func() map[string]setting {
	all := map[string]setting{}
	for name, value := range catalog.DefaultSettings() {
		all[strings.ToLower(name)] = setting{name: name, initial: value}
	}
	for _, s := range ownSettings {
		all[strings.ToLower(s.name)] = s
	}
	return all
})

func findSetting(name string) (setting, error) {
	if s, found := allSettings()[strings.ToLower(name)]; found {
		return s, nil
	}
	return setting{}, pgsql.Errorf(pgsql.UndefinedObject, "there is no setting %.100s", name).Suggest("for a property of Sluice's, write SET 'name' = 'value'")
}

// settings are a session's values, by each setting's own spelling.
type settings struct {
	// values has the own settings, and the others that have been set.
	values map[string]string
	// initial are the values after startup, to which RESET returns. initialSluice is the same for Sluice's properties.
	initial       map[string]string
	initialSluice *pb.Session
	// beforeLocal has the values that SET LOCAL has replaced.
	beforeLocal map[string]string
	// told are the values that the client knows, and changed is set if it may have to be told again.
	told    map[string]string
	changed bool
	timeout time.Duration
}

func (s *settings) put(name, value string) {
	if s.values[name], s.changed = value, true; name == statementTimeout {
		s.timeout, _ = parseTimeout(value)
	}
}

func (s *settings) endLocal() {
	for name, value := range s.beforeLocal {
		s.put(name, value)
	}
	clear(s.beforeLocal)
}

func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	return time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(text))
}

// set changes a setting. A name with a dot is that of a property of Sluice's.
func (c *session) set(ctx context.Context, name, value string, local bool) error {
	if strings.Contains(name, ".") {
		return c.runOwn(ctx, "SET", syntax.QuoteString(name)+" = "+syntax.QuoteString(value))
	}
	s, err := findSetting(name)
	switch {
	case err != nil:
		return err
	case len(value) > limits.PostgresSettingBytes:
		return pgsql.Errorf(pgsql.ProgramLimitExceeded, "the value of %s is longer than the limit of %d bytes", s.name, limits.PostgresSettingBytes)
	case s.only != nil && !s.only.MatchString(value):
		return pgsql.Errorf(pgsql.CannotChangeSetting, "in Sluice, %s is always %s", s.name, s.initial)
	case s.only != nil:
		return nil
	case s.name == statementTimeout:
		if timeout, err := parseTimeout(value); err != nil || timeout < 0 {
			return pgsql.Errorf(pgsql.InvalidParameterValue, "%s takes a time such as 30s, or milliseconds", s.name)
		}
	case s.name == defaultReadOnly || s.name == transactionReadOnly:
		on, ok := catalog.ParseBoolean(value)
		if !ok {
			return pgsql.Errorf(pgsql.InvalidParameterValue, "%s is either on or off", s.name)
		}
		if value = onOrOff(on); s.name == transactionReadOnly {
			c.transaction.readOnly = on
			return nil
		}
	}
	if local && !c.transaction.open {
		return nil
	}
	if _, saved := c.settings.beforeLocal[s.name]; local && !saved {
		c.settings.beforeLocal[s.name] = s.in(c.settings.values)
	} else if !local {
		delete(c.settings.beforeLocal, s.name)
	}
	c.settings.put(s.name, value)
	return nil
}

// runOwn runs a statement that this package has written.
func (c *session) runOwn(ctx context.Context, verb, rest string) error {
	outcomes, err := c.execute(ctx, []*translation{{verb: verb, sql: verb + " " + rest}}, nil)
	if err != nil {
		e := *clientError(err)
		e.Position = 0
		return &e
	}
	c.warn(outcomes[0].Warnings...)
	return nil
}

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func (c *session) currentSettings() map[string]string {
	values := map[string]string{}
	for _, s := range allSettings() {
		values[s.name] = s.in(c.settings.values)
	}
	values[transactionReadOnly] = onOrOff(c.isReadOnly())
	return values
}

func (c *session) reset(ctx context.Context, name string) error {
	if strings.Contains(name, ".") {
		return c.runOwn(ctx, "UNSET", syntax.QuoteString(name))
	}
	s, err := findSetting(name)
	if err == nil {
		c.settings.put(s.name, s.in(c.settings.initial))
	}
	return err
}

func (c *session) resetAll() {
	clear(c.settings.values)
	for name, value := range c.settings.initial {
		c.settings.put(name, value)
	}
	c.sluice = c.settings.initialSluice
}

// startupOption is one "-c name=value" or "--name=value" among a connection's options. A backslash keeps a space in it.
var (
	startupOption = regexp.MustCompile(`(?:-c\s*|--)([^=\s]+)=((?:\\.|\S)*)`)
	escapedChar   = regexp.MustCompile(`\\(.)`)
)

func (c *session) applyStartupSettings(parameters map[string]string) error {
	c.settings = settings{values: map[string]string{}, beforeLocal: map[string]string{}, told: map[string]string{}}
	for _, s := range ownSettings {
		c.settings.put(s.name, s.initial)
	}
	for _, option := range startupOption.FindAllStringSubmatch(parameters["options"], -1) {
		parameters[option[1]] = escapedChar.ReplaceAllString(option[2], "$1")
	}
	for name, value := range parameters {
		// Drivers pass on their machine's time zone and the like. They go by the values that are reported back.
		s, _ := findSetting(name)
		if name == "user" || name == "database" || name == "options" || strings.HasPrefix(name, "_pq_.") || s.only != nil && s.reported {
			continue
		}
		if err := c.set(c.ctx, name, value, false); err != nil {
			return err
		}
	}
	c.settings.initial, c.settings.initialSluice = maps.Clone(c.settings.values), c.sluice
	c.send(&pgproto3.ParameterStatus{Name: "session_authorization", Value: c.user})
	return nil
}

func (c *session) reportSettings() {
	if !c.settings.changed {
		return
	}
	for _, s := range ownSettings {
		if told, known := c.settings.told[s.name]; s.reported && (!known || told != c.settings.values[s.name]) {
			c.settings.told[s.name] = c.settings.values[s.name]
			c.send(&pgproto3.ParameterStatus{Name: s.name, Value: withoutNUL(c.settings.values[s.name])})
		}
	}
	c.settings.changed = false
}
