package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// definition is a CREATE STREAM or CREATE TABLE on its way to a catalog entry.
type definition struct {
	*compiler
	statement *syntax.CreateSource
	with      withList
	source    *pb.Source
	replaced  *pb.Source // nil unless the statement replaces one
	replacing replacing
	change    *Change
	// overTakesTTL is set if the query has an OVER that gives a stream, whose state a TTL bounds.
	overTakesTTL bool
}

func createWith(s *syntax.CreateSource) (withList, error) {
	if s.As == nil {
		return checkWith(s.With, overTopic)
	}
	with, err := checkWith(s.With, asSelect)
	if p := with[existingRows]; p != nil && s.Kind != syntax.Table {
		return nil, syntax.Errorf(p, "%s is for the rows of a table, and a stream's earlier records always stay", existingRows).Suggest("remove it")
	}
	return with, err
}

func (c *compiler) createSource(ctx context.Context, s *syntax.CreateSource) (*Change, error) {
	if _, err := createWith(s); err != nil {
		return nil, err
	}
	if err := refuseView(c.catalog, s.Name); err != nil {
		return nil, err
	}
	existing := c.catalog.GetSources()[s.Name.Value]
	switch {
	case s.OrReplace && s.ReadOnly:
		return nil, syntax.Errorf(s.Name, "CREATE OR REPLACE is not for a SOURCE %s, which is read-only", s.Kind).
			Suggest("write CREATE SOURCE %s IF NOT EXISTS", s.Kind)
	case s.OrReplace && !c.settings.on(allowReplace):
		return nil, c.settings.require(allowReplace, s.Name, "CREATE OR REPLACE")
	case existing != nil && s.IfNotExists:
		change := unchanged("There is already a %s", describe(existing))
		change.warn("%s already exists, and keeps its definition", describe(existing))
		return change, nil
	case existing != nil && !s.OrReplace:
		return nil, syntax.Errorf(s.Name, "%s already exists", describe(existing)).Of(pb.SqlError_KIND_DUPLICATE_SOURCE).Suggest("drop it first, or write OR REPLACE or IF NOT EXISTS")
	case existing != nil:
		return c.replaceSource(ctx, s)
	}
	return c.define(ctx, s, inPlace)
}

func (c *compiler) replaceSource(ctx context.Context, s *syntax.CreateSource) (*Change, error) {
	with, err := createWith(s)
	switch {
	case err != nil:
		return nil, err
	case s.As == nil:
		return c.define(ctx, s, inPlace)
	}
	change, err := replaceOrRebuild(with, func(how replacing) (*Change, error) { return c.define(ctx, s, how) })
	if err != nil {
		return nil, err
	}
	return change, c.fillRows(ctx, change)
}

// define compiles a CREATE that may go ahead, whether or not its name is taken.
func (c *compiler) define(ctx context.Context, s *syntax.CreateSource, how replacing) (*Change, error) {
	d := c.newDefinition(s, how)
	change, err := d.compile(ctx)
	if err != nil {
		change, err = d.withoutNewMembers(ctx, err)
	}
	if err != nil || d.replaced == nil || how != inPlace || change.Catalog == nil {
		return change, err
	}
	return change, c.widenReaders(ctx, change)
}

func (c *compiler) newDefinition(s *syntax.CreateSource, how replacing) *definition {
	d := &definition{compiler: c, statement: s, replaced: c.catalog.GetSources()[s.Name.Value], replacing: how, change: c.newChange()}
	d.source = &pb.Source{Name: s.Name.Value, Table: s.Kind == syntax.Table, ReadOnly: s.ReadOnly, Topic: &pb.Topic{}}
	if d.change.Message, d.change.Effect = "Created "+describe(d.source), pb.Effect_EFFECT_CREATE; d.replaced != nil {
		d.change.Message, d.change.Effect = "Replaced "+describe(d.source), pb.Effect_EFFECT_IN_PLACE
	}
	d.change.Catalog.PutSources = []*pb.Source{d.source}
	return d
}

func (d *definition) compile(ctx context.Context) (_ *Change, err error) {
	if d.with, err = createWith(d.statement); err != nil {
		return nil, err
	}
	if d.statement.As != nil {
		return d.fromQuery(ctx)
	}
	return d.overTopic(ctx)
}

func (d *definition) overTopic(ctx context.Context) (*Change, error) {
	if d.with["KAFKA_TOPIC"] == nil {
		return nil, syntax.Errorf(d.statement.Name, "the statement does not say which topic to read").
			Suggest("add WITH (KAFKA_TOPIC = '...', VALUE_FORMAT = '...')")
	}
	if err := d.startTopic(nil, nil); err != nil {
		return nil, err
	}
	if err := d.readRecordType(ctx); err != nil {
		return nil, err
	}
	declared, err := d.readColumns(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.readWindow(); err != nil {
		return nil, err
	}
	if err := d.finish(ctx, declared, &TopicInfo{}); err != nil {
		return nil, err
	}
	if proto.Equal(d.source, d.replaced) && d.change.CreateTopics == nil {
		return d.unchanged(), nil
	}
	if d.source.GetReadOnly() {
		return d.change, d.materialize()
	}
	return d.change, d.registerSchemas(ctx, false)
}

// unchanged is the answer to a statement whose definition is already there.
func unchanged(format string, args ...any) *Change {
	change := nothingToDo(format, args...)
	change.Effect = pb.Effect_EFFECT_UNCHANGED
	return change
}

func (d *definition) unchanged() *Change {
	return d.keepRunning(d.catalog.GetQueries()[d.replaced.GetQueryId()], unchanged("The definition of %s is the same", describe(d.source)))
}

// startTopic names the topic and reads its formats. The serdes, which may be nil, are those to inherit.
func (d *definition) startTopic(key, value *pb.Serde) (err error) {
	topic := d.source.GetTopic()
	if topic.Name = d.with.text("KAFKA_TOPIC"); d.with["KAFKA_TOPIC"] == nil {
		topic.Name = cmp.Or(d.replaced.GetTopic().GetName(), d.settings.text(sinkTopicPrefix)+d.source.GetName())
	}
	if err := checkTopicName(d.with.at(d.statement.Name, "KAFKA_TOPIC"), topic.GetName()); err != nil {
		return err
	}
	if topic.Key, err = d.newSerde(keySide, key); err != nil {
		return err
	}
	topic.Value, err = d.newSerde(valueSide, value)
	return err
}

// readColumns sets the source's columns, declared and inferred, and returns the declared ones.
func (d *definition) readColumns(ctx context.Context) ([]*pb.Column, error) {
	set := newColumnSet()
	if err := d.declare(set, d.statement.Kind, d.statement.Columns); err != nil {
		return nil, err
	}
	declared := slices.Clone(set.columns)
	for _, s := range sides {
		id := d.with[s.property("SCHEMA_ID")]
		if len(s.fields(declared)) > 0 && id != nil {
			return nil, syntax.Errorf(id, "%s gives the %s columns, so the statement cannot also declare them", id.Name.Value, s).
				Suggest("remove one or the other")
		}
	}
	for _, s := range sides {
		if len(s.fields(declared)) == 0 && format.UsesRegistry(s.of(d.source.GetTopic()).GetFormat()) {
			if err := d.addInferred(ctx, s, set); err != nil {
				return nil, err
			}
		}
	}
	if d.source.Columns = set.columns; len(valueSide.fields(declared)) == 0 && format.UsesRegistry(d.source.GetTopic().GetValue().GetFormat()) {
		d.keepInferred()
	}
	switch {
	case len(set.columns) == 0:
		return nil, syntax.Errorf(d.statement.Name, "the statement declares no columns, and the %s format has no schema to take them from",
			format.Name(d.source.GetTopic().GetValue().GetFormat())).Suggest("list them after the name, as in (id INT, name STRING)")
	case d.source.GetTable() && len(keySide.fields(set.columns)) == 0:
		return nil, syntax.Errorf(d.statement.Name, "a table needs a PRIMARY KEY").
			Suggest("declare the column that is in the record's key, as in (id INT PRIMARY KEY); value columns can still be inferred")
	}
	return declared, nil
}

// addInferred adds a side's columns from the registry, and leaves the set in the order keys, values, headers.
func (d *definition) addInferred(ctx context.Context, s side, set *columnSet) error {
	fields, err := d.infer(ctx, s)
	if err == nil && d.hasEnvelope() {
		fields, err = d.openEnvelope(s, fields, set.columns)
	}
	if err != nil {
		return err
	}
	for _, field := range fields {
		if err := set.add(d.formatAt(s), &pb.Column{Name: field.Name, Type: field.Type.Proto(), Role: s.role()}); err != nil {
			return err
		}
	}
	rank := map[pb.Column_Role]int{pb.Column_ROLE_KEY: -2, pb.Column_ROLE_UNSPECIFIED: -1}
	slices.SortStableFunc(set.columns, func(a, b *pb.Column) int { return rank[a.GetRole()] - rank[b.GetRole()] })
	return nil
}

func (d *definition) readWindow() error {
	kind, size, zone := d.with["WINDOW_TYPE"], d.with["WINDOW_SIZE"], d.with["WINDOW_TIME_ZONE"]
	switch session := d.with.text("WINDOW_TYPE") == "session"; {
	case zone != nil && size == nil:
		return syntax.Errorf(zone, "WINDOW_TIME_ZONE needs a WINDOW_TYPE and a WINDOW_SIZE")
	case kind == nil && size == nil:
		return nil
	case size != nil && (kind == nil || session):
		return syntax.Errorf(size, "WINDOW_SIZE is only for a WINDOW_TYPE of 'TUMBLING' or 'HOPPING'")
	case size == nil && !session:
		return syntax.Errorf(kind, "%s windows need a WINDOW_SIZE, since keys hold only their start", kind.Value.Text).
			Suggest("add, for example, WINDOW_SIZE = '5 MINUTES'")
	case len(keySide.fields(d.source.GetColumns())) == 0:
		return syntax.Errorf(kind, "a windowed %s needs a key column, since the window is part of the key", noun(d.statement.Kind))
	}
	if size == nil {
		d.source.Topic.Window = &pb.Window{Kind: pb.WindowKind_WINDOW_KIND_SESSION}
		return nil
	}
	length, err := syntax.ParseWindowLength(size.Value.Text)
	if err != nil || length.Millis == 0 && length.Months == 0 {
		return notADuration(size)
	}
	length.Range = size.Value.Range
	written := &syntax.Window{Kind: syntax.WindowKind(strings.ToUpper(kind.Value.Text)), Size: length}
	if zone != nil {
		written.TimeZone = zone.Value
	}
	d.source.Topic.Window, err = bind.WindowShape(written)
	return err
}

func (d *definition) readTTL() (err error) {
	ttl := d.with["TTL"]
	switch {
	case ttl == nil, d.overTakesTTL && (!d.source.GetTable() || d.source.GetTopic().GetWindow() != nil):
		return nil
	case !d.source.GetTable():
		return syntax.Errorf(ttl, "TTL deletes the rows of a table, and a stream has only events").Suggest("to bound its topic, write RETENTION_MS")
	case d.source.GetTopic().GetWindow() != nil:
		return syntax.Errorf(ttl, "a windowed table cannot have TTL, since its rows expire with their windows").
			Suggest("write RETENTION in the WINDOW clause of the query that computes it")
	}
	d.source.TtlMs, err = positiveDuration(ttl)
	return err
}

func (d *definition) readTimeAhead() (err error) {
	if ahead := d.with["TIME_AHEAD"]; ahead != nil {
		d.source.TimeAheadMs, err = positiveDuration(ahead)
	}
	return err
}

func positiveDuration(p *syntax.Property) (int64, error) {
	millis, err := syntax.ParseDuration(p.Value.Text)
	if err != nil || millis == 0 {
		return 0, notADuration(p)
	}
	return millis, nil
}

// durationOrZero is positiveDuration for a property that also takes no time at all.
func durationOrZero(p *syntax.Property, examples string) (int64, error) {
	millis, err := syntax.ParseDuration(p.Value.Text)
	if err != nil {
		return 0, syntax.Errorf(p.Value, "%s must be a whole number and a time unit, not %s", p.Name.Value, syntax.Format(p.Value)).
			Suggest("write, for example, %s", examples)
	}
	return millis, nil
}

func notADuration(p *syntax.Property) error {
	return syntax.Errorf(p.Value, "%s must be a positive whole number and a time unit, not %s", p.Name.Value, syntax.Format(p.Value)).
		Suggest("write, for example, '30 SECONDS'; the units are MILLISECONDS, SECONDS, MINUTES, HOURS and DAYS")
}

// finish does what both kinds of CREATE do once the columns are known. Defaults shape a new topic.
func (d *definition) finish(ctx context.Context, declared []*pb.Column, defaults *TopicInfo) error {
	for _, s := range sides {
		if err := d.finishSerde(s); err != nil {
			return err
		}
	}
	if err := d.readEncodings(); err != nil {
		return err
	}
	if err := d.readTimestamp(); err != nil {
		return err
	}
	if err := d.readTimeAhead(); err != nil {
		return err
	}
	if err := d.readTTL(); err != nil {
		return err
	}
	if err := d.readEnrichment(); err != nil {
		return err
	}
	if d.replaced != nil {
		if err := d.checkReplacement(); err != nil {
			return err
		}
	}
	if err := d.resolveTopic(ctx, defaults); err != nil {
		return err
	}
	return d.storeStatement(declared)
}

func (d *definition) registerSchemas(ctx context.Context, writes bool) error {
	if format.ReadOnlyProperty(d.source.GetTopic().GetValue()) != "" {
		return nil // The columns' schema is not the records', and would stand in their producer's way.
	}
	for _, s := range sides {
		if err := d.register(ctx, d.change, d.formatAt(s), s.of(d.source.GetTopic()), writes); err != nil {
			return err
		}
	}
	return nil
}

// storeStatement keeps canonical SQL that defines the same source in any session:
// the topic and the formats are spelled out, whatever default gave them.
func (d *definition) storeStatement(declared []*pb.Column) (err error) {
	stored := *d.statement
	stored.OrReplace, stored.IfNotExists, stored.With = false, false, nil
	if stored.Columns, err = declarations(stored.Kind, declared); err != nil {
		return err
	}
	with, topic := without(d.with, []string{"FORMAT", onChange, existingRows}), d.source.GetTopic()
	spell := func(name string, kind syntax.LiteralKind, text string) {
		with[name] = &syntax.Property{Name: syntax.Name{Value: name}, Value: &syntax.Literal{Kind: kind, Text: text}}
	}
	spell("KAFKA_TOPIC", syntax.StringLiteral, topic.GetName())
	for _, s := range sides {
		spell(s.property("FORMAT"), syntax.StringLiteral, format.Name(s.of(topic).GetFormat()))
		if delimiter := s.of(topic).GetDelimiter(); delimiter != "" {
			spell(s.property("DELIMITER"), syntax.StringLiteral, spellDelimiter(delimiter))
		}
	}
	if topic.GetValue().GetUnwrapped() {
		spell("WRAP_SINGLE_VALUE", syntax.BooleanLiteral, "false")
	}
	for _, name := range sortedKeys(with) {
		stored.With = append(stored.With, with[name])
	}
	d.source.Statement = syntax.Format(&stored) + ";"
	return nil
}

// materialize starts the query that lets a SOURCE TABLE answer pull queries.
func (d *definition) materialize() error {
	if !d.source.GetTable() || !d.settings.on(allowSourceTables) {
		return nil
	}
	plan := planSourceTable(d.source, d.settings.query())
	query := d.newQuery(d.change, "CST_"+d.source.GetName(), d.source.GetStatement(), plan, []*pb.Source{d.source})
	d.source.QueryId = query.GetId()
	return nil
}
