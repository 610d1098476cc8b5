package bind

import (
	"cmp"
	"time"

	"github.com/sluice-sql/sluice/plan/logical"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// defaultHistory covers the records that a window still takes by default.
const defaultHistory = 24 * time.Hour

// historyOf returns how long a join keeps a source's earlier rows. A TTL is there to bound state, so it bounds the default too.
func historyOf(source *pb.Source) int64 {
	fallback := defaultHistory.Milliseconds()
	if source.TtlMs > 0 {
		fallback = min(fallback, source.TtlMs)
	}
	return max(cmp.Or(source.HistoryMs, fallback), 0)
}

// enrich applies PRELOAD, BROADCAST and HISTORY of the tables on the right of a stream-table join.
func (b *binder) enrich(at syntax.Node, op *logical.Join, table *logical.Node) error {
	if scan, ok := table.SkipRowWise().Op.(*logical.Scan); ok && scan.Source.Broadcast {
		op.Broadcast = scan.Source.Name
	}
	var scans []*logical.Scan
	var preloaded, obstacle string
	logical.Each(table, func(n *logical.Node) {
		switch below := n.Op.(type) {
		case *logical.Scan:
			if scans = append(scans, below); below.Source.Preload {
				preloaded = below.Source.Name
			} else if !n.Table {
				obstacle = "reads a stream"
			}
		case *logical.Join:
			if below.Method == logical.ForeignKey {
				obstacle = "has a foreign-key join"
			}
		}
	})
	if preloaded == "" {
		for _, scan := range scans {
			if !b.keepsVersion1() {
				op.History = max(op.History, historyOf(scan.Source))
			}
		}
		return nil
	}
	if obstacle != "" {
		return syntax.Errorf(at, "%s has PRELOAD, and this subquery cannot be loaded ahead of the stream, since it %s", syntax.QuoteName(preloaded), obstacle).
			Suggest("store the subquery with CREATE TABLE ... WITH (PRELOAD = true) AS SELECT, and join that")
	}
	op.Preload = true
	for _, scan := range scans {
		scan.FromLatest = false
	}
	return nil
}
