package sqltest

import (
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/rowerror"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/kafka/record"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// dependence says what a query's final result depends on, besides its input. A rerun must not vary that.
type dependence struct {
	// chance: the clock or random numbers.
	chance bool
	// partitions: which records share a partition.
	partitions bool
	// commits: which updates are merged.
	commits bool
}

// dependence judges by the query's plans, and by what it made of its input.
func (h *history) dependence() (d dependence) {
	// A record that is late in one task may be on time in a task that has seen fewer.
	d.partitions = slices.Contains(h.reported, rowerror.Late) || slices.Contains(h.reported, rowerror.MissedWindow)
	for _, v := range h.events {
		d.partitions = d.partitions || v.input.hasFuture() || slices.ContainsFunc(v.backlog, delivery.hasFuture)
		if v.def == nil {
			continue
		}
		p := v.def.Plan
		d.chance = d.chance || callsVolatile(p)
		d.partitions = d.partitions || p.Settings.GetUsePartitionTime() || !keepsOrder(p, v.backlog)
		for node := range plannode.All(p) {
			d.partitions = d.partitions || actsOnStreamTime(node) || readsPartition(node) || forgetsWindows(node)
			d.commits = d.commits || groupsTable(p, node) || forgetsWindows(node)
			// A record that is too late for OVER in one task may also not be in another.
			d.partitions = d.partitions || node.GetOver().GetHistoryMs() > 0 && slices.Contains(h.reported, rowerror.Expression)
		}
	}
	return d
}

// hasFuture reports whether a record is from the future, and so takes effect with those before it in its partition.
func (d delivery) hasFuture() bool {
	future := time.Now().UnixMilli() + limits.FutureMs
	return slices.ContainsFunc(d.records, func(r record.Record) bool { return r.Time > future })
}

// actsOnStreamTime reports whether a node emits or deletes rows once its own task has seen a later one.
func actsOnStreamTime(node *pb.Node) bool {
	if join := node.GetStreamStreamJoin(); join != nil {
		return join.GraceMs != nil && join.Join.Kind != pb.JoinKind_JOIN_KIND_INNER
	}
	if over := node.GetOver(); over != nil {
		return over.GraceMs != nil || over.TtlMs > 0
	}
	return node.GetAggregate().GetEmitFinal() || node.GetAggregate().GetTtlMs() > 0 || node.GetMaterialize().GetTtlMs() > 0
}

// forgetsWindows reports whether a node joins windows with a plain table, whose changes reach only those that the task still has.
func forgetsWindows(node *pb.Node) bool {
	join := node.GetGeneralJoin()
	return join != nil && (join.Left.WindowEnd == nil) != (join.Right.WindowEnd == nil)
}

func readsPartition(node *pb.Node) bool {
	return slices.ContainsFunc(node.GetScan().GetColumns(), func(c *pb.ScanColumn) bool { return c.Part == pb.ScanColumn_PART_ROWPARTITION })
}

// groupsTable reports whether a node aggregates a table. An emptied group stays in the result, but not if its only row was merged away.
func groupsTable(p *pb.Plan, node *pb.Node) bool {
	return node.GetAggregate() != nil && isTable(p, node.Inputs[0])
}

func isTable(p *pb.Plan, port *pb.Port) bool {
	for node := range plannode.All(p) {
		if node.Id == port.Node {
			return node.Table
		}
	}
	return false
}

func callsVolatile(p *pb.Plan) (volatile bool) {
	// The visitor gives no error, so neither does Range.
	_ = protorange.Range(p.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			e, _ := message.Interface().(*pb.Expr)
			volatile = volatile || expr.Volatile(e)
		}
		return nil
	})
	return volatile
}

// keepsOrder reports whether records that wait in several partitions at once reach each operator in the order in which they were written.
// They do if no task merges inputs, or if their times, by which tasks merge, rise.
func keepsOrder(p *pb.Plan, waiting []delivery) bool {
	scans, ownTime := 0, false
	for node := range plannode.All(p) {
		if scan := node.GetScan(); scan != nil {
			scans, ownTime = scans+1, ownTime || scan.Timestamp != nil
		}
	}
	if scans == 1 && len(p.Shuffles) == 0 {
		return true
	}
	for _, d := range waiting {
		for i := 1; i < len(d.records); i++ {
			if ownTime || d.records[i].Time <= d.records[i-1].Time {
				return false
			}
		}
	}
	return true
}

// racesItself reports whether a topic's records take two routes through a plan, or a round trip in a
// foreign-key join. Their order then rightly depends on batching.
func racesItself(p *pb.Plan, topic string) bool {
	scans := 0
	for node := range plannode.All(p) {
		if node.GetScan().GetTopic().GetName() == topic {
			scans++
		}
	}
	return scans > 1 || slices.ContainsFunc(p.Shuffles, (*pb.Shuffle).GetFeedback)
}
