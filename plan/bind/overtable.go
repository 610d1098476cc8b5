package bind

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// overTable computes the OVER clauses as a table that is kept up to date. Its key is one of two:
//
//   - By position: the partition and ROW_NUMBER, or the partition alone if only its first row is kept.
//   - That of the table which it reads. A stream's rows have none, so they get one that cannot be selected.
func (b *binder) overTable(r relation, top *top, items []item) (relation, error) {
	ofStream := !r.node.Table
	orderings, rowNumber := b.lastOrdering(top, items, ofStream)
	firstOnly := top != nil && top.Ranking == pb.Ranking_RANKING_ROW_NUMBER && top.limit == 1
	// A stream's best rows have no other key, so they get their number whether or not it is selected.
	numbered := ofStream && top != nil && top.Ranking == pb.Ranking_RANKING_ROW_NUMBER && b.options.Kind == Persistent && b.nesting.givesResult()
	byPosition := rowNumber != nil || firstOnly || numbered
	last := orderings[len(orderings)-1]
	if ofStream && !byPosition && b.nesting.outer == nil && b.options.Kind == Persistent && !b.options.WritesStream {
		return r, syntax.Errorf(last.at, "a table needs a key, and a stream's rows have none that tells them apart here").
			Suggest("select the PARTITION BY expressions and %s, which then are the key", rowNumberText(last))
	}

	// A NULL group counts among the rows, even where it cannot be written itself.
	keepNullGroups(r.node)
	var identity []logical.Column
	if ofStream {
		r.keys, r.window, r.bounds = nil, nil, nil
	} else {
		r, identity = b.withKeyColumns(r)
	}
	ownKey := identity
	var op *logical.Over
	for _, o := range orderings {
		r, op = b.addOver(r, o, r.partitionedByWindow(o))
		op.Spec.NullKeys, op.Identity, op.Window = true, identity, r.keptWindow()
		if !r.node.Table {
			b.identifyStreamRows(r.node, op)
			identity = []logical.Column{*op.RowID}
		}
		// A row that moves to another partition may move to another task, so until it has one key again it is two rows.
		if len(o.partition) > 0 {
			identity = slices.Concat(notAmong(op.Partition, identity), identity)
		}
		if op.Keys = identity; len(identity) == 0 {
			op.Keys = op.Partition
		}
	}
	if top != nil {
		op.Spec.LimitBy, op.Spec.Limit = top.Ranking, top.limit
	}

	switch moves := len(identity) > len(ownKey); {
	case byPosition:
		return b.keyedByPosition(r, op, last, rowNumber, firstOnly), nil
	case ofStream || moves && b.nesting.isGrouped():
		hidden := lists.Map(identity[:len(identity)-len(ownKey)], func(c logical.Column) key { return keyOf(c.Ref(), c.Name) })
		r.keys, r.keyRole, r.rekeyed = slices.Concat(hidden, r.keys), "column", true
	case moves || r.window != nil && len(last.partition) == 0:
		r = r.then(rekeyed(r, ownKey, identity[:len(identity)-len(ownKey)]))
	}
	return r, nil
}

// overRows computes the OVER clauses of a pull query, each over all the rows that the one before has given.
func (b *binder) overRows(r relation, top *top) relation {
	orderings := b.overs.orderings
	if top != nil {
		orderings = endWith(orderings, top.ordering, func(logical.Rank) bool { return true })
	}
	var op *logical.Over
	for _, o := range orderings {
		r, op = b.addOver(finalRows(r), o, false)
		b.identifyStreamRows(r.node, op)
		op.Keys, op.Spec.NullKeys = []logical.Column{*op.RowID}, true
	}
	if top != nil {
		op.Spec.LimitBy, op.Spec.Limit = top.Ranking, top.limit
	}
	return finalRows(r)
}

func rowNumberText(o *ordering) string {
	return "ROW_NUMBER() " + syntax.Format(&syntax.Over{PartitionBy: o.at.PartitionBy, OrderBy: o.at.OrderBy})
}

// lastOrdering returns the orderings with the one that decides the key last, and its ROW_NUMBER if that is to be in the key.
func (b *binder) lastOrdering(top *top, items []item, ofStream bool) ([]*ordering, *logical.Rank) {
	keptRowNumber := func(o *ordering) *logical.Rank {
		for _, rank := range o.ranks {
			selects := func(it item) bool { return same(it.expr, rank.Ref()) && b.nesting.isKept(it.name) }
			if rank.Ranking == pb.Ranking_RANKING_ROW_NUMBER && slices.ContainsFunc(items, selects) {
				return &rank
			}
		}
		return nil
	}
	orderings := b.overs.orderings
	if top != nil {
		return endWith(orderings, top.ordering, func(logical.Rank) bool { return true }), keptRowNumber(top.ordering)
	}
	for _, o := range orderings {
		if rowNumber := keptRowNumber(o); ofStream && rowNumber != nil {
			return append(without(orderings, o), o), rowNumber
		}
	}
	return orderings, nil
}

// withKeyColumns has a table hold each part of its key in a column, and returns those and its window's bounds.
func (b *binder) withKeyColumns(r relation) (relation, []logical.Column) {
	in := b.compute(r.node)
	var columns []logical.Column
	r.keys = slices.Clone(r.keys)
	for i, k := range r.keys {
		columns = append(columns, in.column(k.value))
		r.keys[i].value = columns[i].Ref()
	}
	return r.then(&logical.Project{Outputs: in.outputs}), append(columns, r.bounds...)
}

// identifyStreamRows makes a node that reads a stream give a table.
func (b *binder) identifyStreamRows(n *logical.Node, op *logical.Over) {
	id := b.newColumn("ROW_NUMBER() OVER (...)", types.Bytes)
	n.Table, op.RowID, op.Spec.OfStream = true, &id, true
	if len(op.Order) > 0 && op.Order[0].Descending {
		first := op.Order[0].Value
		op.Spec.LatestFirst = expr.TypeOf(first).Kind == types.KindTimestamp || isRecordTime(n.Input(), first)
	}
}

// equals reports whether e is known to have the value of one of the relation's columns.
func (r relation) equals(e *pb.Expr, column logical.Column) bool {
	id, bare := logical.ColumnOf(e)
	if !bare {
		return false
	}
	_, id = origin(r.node, id)
	_, other := origin(r.node, column.ID)
	return id == other
}

// keptWindow returns the relation's window, or nil, with a retention that lasts as long as those of the stored tables that it reads.
func (r relation) keptWindow() *pb.Window {
	if r.window == nil {
		return nil
	}
	kept := proto.CloneOf(r.window)
	logical.Each(r.node, func(n *logical.Node) {
		if scan, ok := n.Op.(*logical.Scan); ok && n.Table && scan.Source.Topic.Window != nil {
			kept.RetentionMs = max(kept.RetentionMs, kept.SizeMs+max(scan.WindowRetention, scan.TTL, limits.ReadWindowRetention.Milliseconds()))
		}
	})
	return kept
}

// boundIndex returns 0 if e is the start of the relation's window, 1 if it is the end, and else -1.
func (r relation) boundIndex(e *pb.Expr) int {
	return slices.IndexFunc(r.bounds, func(bound logical.Column) bool { return r.equals(e, bound) })
}

// partitionedByWindow reports whether each partition lies within one of the relation's windows.
func (r relation) partitionedByWindow(o *ordering) bool {
	has := func(bound int) bool {
		return slices.ContainsFunc(o.partition, func(e *pb.Expr) bool { return r.boundIndex(e) == bound })
	}
	if r.window.GetKind() == pb.WindowKind_WINDOW_KIND_SESSION {
		return has(0) && has(1)
	}
	return has(0) || has(1)
}

func notAmong(columns, others []logical.Column) []logical.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c logical.Column) bool { return logical.Index(others, c.ID) >= 0 })
}

// asKey returns the part of a table's key that e stands for, or else e in the form in which rows are grouped by it.
func (r relation) asKey(e *pb.Expr) *pb.Expr {
	if at := slices.IndexFunc(r.keys, func(k key) bool { return k.unpadded().spelled(e) }); at >= 0 && r.node.Table {
		return r.keys[at].value
	}
	return expr.Key(e)
}

// keyedByPosition keys the result of the last ordering by its partition and its ROW_NUMBER, which is nil unless selected.
func (b *binder) keyedByPosition(r relation, op *logical.Over, o *ordering, rowNumber *logical.Rank, firstOnly bool) relation {
	byWindow := op.Spec.Window != nil
	op.Keys, op.RowID, r.keys = nil, nil, nil
	for i, e := range o.partition {
		if !byWindow || r.boundIndex(e) < 0 {
			column := op.Partition[len(op.Keys)]
			k := keyOf(e, syntax.Format(o.at.PartitionBy[i]))
			k.value = column.Ref()
			op.Keys, r.keys = append(op.Keys, column), append(r.keys, k)
		}
	}
	if !firstOnly || len(r.keys) == 0 {
		selected := rowNumber != nil
		if !selected {
			rowNumber = &op.Ranks[slices.IndexFunc(op.Ranks, func(r logical.Rank) bool { return r.Ranking == pb.Ranking_RANKING_ROW_NUMBER })]
		}
		k := keyOf(rowNumber.Ref(), rowNumberText(o))
		k.generated = !selected
		op.Keys, r.keys = append(op.Keys, rowNumber.Column), append(r.keys, k)
	}
	if !byWindow {
		r.window, r.bounds = nil, nil
	}
	op.Keys, op.Window = append(op.Keys, r.bounds...), r.keptWindow()
	op.Spec.ByPosition, op.Spec.NullKeys = true, false
	r.keyRole, r.rekeyed, r.combinedKey, r.nullableKey = "expression", true, true, false
	return r
}

// rekeyed returns the step that gives a table's rows their own key again, after they were told apart by their partitions too.
// A row that moves is deleted by one task and written by another, in no certain order. So it is a top-1 of each key's rows.
func rekeyed(r relation, ownKey, partitions []logical.Column) *logical.Over {
	return &logical.Over{
		Spec:      &pb.Over{LimitBy: pb.Ranking_RANKING_ROW_NUMBER, Limit: 1, ByPosition: true, Window: r.keptWindow(), NullKeys: len(r.keys) > 1},
		Partition: ownKey, Identity: partitions, Passed: r.node.Columns(), Keys: ownKey, Window: r.keptWindow(),
	}
}
