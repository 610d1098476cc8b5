package bind

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// relation is a stream or table part of the way through a query. Each clause takes one and gives one.
type relation struct {
	node *logical.Node
	keys []key
	// keyRole says, for messages, what made the keys.
	keyRole string
	// rekeyed is set once the keys are no longer those of the leftmost source.
	rekeyed bool
	// onlyKeys is set if the rows are those of DISTINCT, and so need have no value.
	onlyKeys bool
	// combinedKey is set if a general join, UNION, DISTINCT or a top-N has put the keys together, and nullableKey if some of them may be NULL.
	combinedKey, nullableKey bool
	window                   *pb.Window
	bounds                   []logical.Column // the start and the end, if there is a window
}

// key is one part of a relation's key.
type key struct {
	// value computes it from the relation's columns.
	value *pb.Expr
	// spellings are the expressions that stand for it in SELECT, the preferred one first.
	spellings []spelling
	// fromValue is set if a record with a null value has no such key.
	fromValue bool
	// implicit marks the constant that keys an aggregation without GROUP BY. It need not be selected.
	implicit bool
	// generated marks a part that no item can select, so that a stored table gets a column for it.
	generated bool
}

// spelling is an expression both bound and as a user would write it.
type spelling struct {
	expr *pb.Expr
	text string
	// padded marks a column of a side that an outer join pads. It can name the result's key,
	// but anywhere else it is NULL in the rows that had no match.
	padded bool
}

// keyOf returns a key with one spelling.
func keyOf(value *pb.Expr, text string) key {
	return key{value: value, spellings: []spelling{{expr: value, text: text}}}
}

// unpadded returns the key with only the spellings that equal it in every row.
func (k key) unpadded() key {
	k.spellings = slices.DeleteFunc(slices.Clone(k.spellings), func(s spelling) bool { return s.padded })
	return k
}

func (r relation) then(op logical.Operator) relation {
	r.node = r.node.Then(op)
	return r
}

// keyedBy reports whether these expressions are the relation's keys, in order.
func (r relation) keyedBy(exprs ...*pb.Expr) bool {
	return slices.EqualFunc(r.keys, exprs, func(k key, e *pb.Expr) bool { return k.spelled(e) })
}

func (k key) spelled(e *pb.Expr) bool {
	return slices.ContainsFunc(k.spellings, func(s spelling) bool { return proto.Equal(s.expr, e) })
}

// checkKeyType refuses the types that cannot identify a row.
func checkKeyType(at syntax.Expr, e *pb.Expr) error {
	switch t := expr.TypeOf(e); {
	case t.Kind == types.KindNull:
		return syntax.Errorf(at, "a key cannot be a bare NULL").Suggest("use a column or an expression")
	case t.Contains(types.KindMap):
		return syntax.Errorf(at, "%s cannot be a key: it is %s, and equal maps are not always written as equal bytes", syntax.Format(at), t).
			Suggest("use one of the map's entries, or a STRUCT of them")
	}
	return nil
}

// from binds one entry of FROM or JOIN. In a join, columns are labelled with their source.
func (b *binder) from(r *syntax.Relation, joined bool) (*input, relation, error) {
	if r.Changes {
		return b.changes(r, joined)
	}
	if r.Subquery != nil {
		return b.subquery(r, r.Subquery, b.with, joined)
	}
	if entry := b.with.find(r.Name.Value); entry != nil {
		return b.subquery(r, entry.Query, entry.earlier, joined)
	}
	if view := b.catalog.GetViews()[r.Name.Value]; view != nil {
		return b.view(r, view, joined)
	}
	if len(b.sources) == limits.QueryRelations {
		return nil, relation{}, tooManyUses(r)
	}
	source := b.catalog.GetSources()[r.Name.Value]
	if source == nil {
		return nil, relation{}, syntax.Errorf(r.Name, "the stream or table %s does not exist", syntax.QuoteName(r.Name.Value)).Of(pb.SqlError_KIND_UNKNOWN_SOURCE).
			Suggest("SHOW STREAMS and SHOW TABLES list those that do").
			SuggestNearest(r.Name.Value, slices.Concat(slices.Sorted(maps.Keys(b.catalog.GetSources())), slices.Sorted(maps.Keys(b.catalog.GetViews()))))
	}
	in := &input{alias: source.Name, at: r, source: source}
	if r.Alias.Value != "" {
		in.alias = r.Alias.Value
	}
	return in, b.scan(in, joined), nil
}

// scan gives an input its columns, and returns the relation that reads them.
func (b *binder) scan(in *input, joined bool) relation {
	source := in.source
	b.sources = append(b.sources, source)
	// A pull query reads a table's stored rows, which have their time and hold header columns as values.
	stored := b.options.Kind == Pull && IsStored(b.catalog, source)
	op := &logical.Scan{Source: source, FromLatest: b.fromLatest(source)}
	if stored {
		in.stored = &pb.PullPlan{QueryId: source.QueryId, Scan: true, Expressions: b.options.Expressions}
		op.Stored = in.stored
	} else {
		op.TTL = declaredTTL(source)
	}
	if b.options.Kind == Persistent && source.Table && source.Topic.Window != nil && op.TTL == 0 {
		op.WindowRetention = max(source.Topic.Window.RetentionMs, limits.ReadWindowRetention.Milliseconds())
	}
	in.byName = map[string]field{}
	add := func(group *[]field, name string, t *types.Type, from *pb.ScanColumn) {
		if _, taken := in.byName[name]; taken {
			return // PARTITION BY ROWTIME can make a real column of that name
		}
		f := field{name: name, column: b.newColumn(in.label(name, joined), t), owner: in}
		*group, in.byName[name] = append(*group, f), f
		op.Fields = append(op.Fields, logical.ScanColumn{Column: f.column, From: from})
	}

	var headers []*pb.Column
	for _, c := range source.Columns {
		switch c.Role {
		case pb.Column_ROLE_KEY:
			add(&in.keys, c.Name, types.FromProto(c.Type), part(pb.ScanColumn_PART_KEY, len(in.keys)))
		case pb.Column_ROLE_UNSPECIFIED:
			add(&in.values, c.Name, types.FromProto(c.Type), part(pb.ScanColumn_PART_VALUE, len(in.values)))
		default:
			headers = append(headers, c)
		}
	}
	for i, c := range headers {
		from := &pb.ScanColumn{Part: pb.ScanColumn_PART_HEADER, Index: int32(i), Header: c.Header}
		if stored {
			from = part(pb.ScanColumn_PART_VALUE, len(in.values))
		} else if c.Role == pb.Column_ROLE_HEADERS {
			from = part(pb.ScanColumn_PART_HEADERS, 0)
		}
		add(&in.values, c.Name, types.FromProto(c.Type), from)
	}
	add(&in.pseudo, rowTime, types.BigInt, part(pb.ScanColumn_PART_ROWTIME, 0))
	add(&in.pseudo, rowPartition, types.Int, part(pb.ScanColumn_PART_ROWPARTITION, 0))
	add(&in.pseudo, rowOffset, types.BigInt, part(pb.ScanColumn_PART_ROWOFFSET, 0))
	if source.Topic.Window != nil {
		add(&in.bounds, windowStart, types.BigInt, part(pb.ScanColumn_PART_WINDOWSTART, 0))
		add(&in.bounds, windowEnd, types.BigInt, part(pb.ScanColumn_PART_WINDOWEND, 0))
	}
	op.Keys = columnsOf(slices.Concat(in.keys, in.bounds))
	if f, ok := in.byName[source.TimestampColumn]; ok && !stored {
		op.Time = &f.column
	}

	r := relation{
		node: &logical.Node{Op: op, Table: source.Table && !stored}, keyRole: "key column",
		window: source.Topic.Window, bounds: columnsOf(in.bounds),
	}
	for _, f := range in.keys {
		r.keys = append(r.keys, keyOf(f.column.Ref(), f.spelled(joined)))
	}
	if stored {
		return b.asInTopic(in, r)
	}
	if b.options.Kind == Pull {
		return finalRows(r)
	}
	return r
}

func part(p pb.ScanColumn_Part, index int) *pb.ScanColumn {
	return &pb.ScanColumn{Part: p, Index: int32(index)}
}

func (b *binder) fromLatest(source *pb.Source) bool {
	start := b.options.Start
	return b.options.Kind != Pull && (start == StartLatest || start == StartDefault && !source.Table)
}

// refuseKafkaValues enforces the dialect's rule that joins and groupings do not read the KAFKA value format.
func refuseKafkaValues(inputs []*input, clause string) error {
	for _, in := range inputs {
		if in.source.Topic.GetValue().GetFormat() == pb.Format_FORMAT_KAFKA {
			return syntax.Errorf(in.at, "%s cannot read %s, whose values are in the KAFKA format", clause, in.source.Name).
				Suggest("copy it first with CREATE ... WITH (VALUE_FORMAT = 'JSON') AS SELECT")
		}
	}
	return nil
}
