package query

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	cachedPlans = 1024
	// A statement whose text and session take more than this is planned each time.
	maxCachedBytes = 8 << 10
)

// planCache keeps the plans of recent pull queries on tables. It is safe to share.
type planCache struct {
	plans *lru.Cache[planKey, *pullPlan]
}

type planKey struct{ sql, session string }

// pullPlan is a compiled pull query. It never changes.
type pullPlan struct {
	*plan.Pull
	at      syntax.Range
	catalog *pb.Catalog
	// query is the persistent query that materializes the table.
	query *pb.Query
	// encoded is PullRequest.plan.
	encoded []byte
	// limit is negative if there is none.
	limit int64
}

// boundPull is a plan and the keys for one run of it.
type boundPull struct {
	*pullPlan
	keys []*pb.ValueList
}

func newPlanCache() planCache {
	plans, _ := lru.New[planKey, *pullPlan](cachedPlans) // It refuses only a size below one.
	return planCache{plans}
}

func keyOf(request *pb.QueryRequest) (key planKey, cacheable bool) {
	session, err := proto.MarshalOptions{Deterministic: true}.Marshal(request.Session)
	return planKey{request.Sql, string(session)}, err == nil && len(request.Sql)+len(session) <= maxCachedBytes
}

func (c planCache) find(request *pb.QueryRequest, state *metastore.State) (boundPull, bool) {
	key, cacheable := keyOf(request)
	p, found := c.plans.Get(key)
	if !cacheable || !found || p.catalog != state.Catalog {
		return boundPull{}, false
	}
	if len(request.Parameters) == 0 && p.Keys == nil {
		return boundPull{p, p.Plan.Keys}, true
	}
	if p.Keys == nil {
		return boundPull{}, false
	}
	keys, ok := p.Keys.Bind(request.Parameters)
	return boundPull{p, keys}, ok
}

// add keeps the plan if it can serve again: it has no parameters, or they only name keys.
func (c planCache) add(request *pb.QueryRequest, at syntax.Range, state *metastore.State, action *plan.Pull) (pull boundPull, err error) {
	p, err := newPullPlan(at, state, action)
	if key, cacheable := keyOf(request); cacheable && err == nil && (len(request.Parameters) == 0 || action.Keys != nil) {
		c.plans.Add(key, p)
	}
	return boundPull{p, action.Plan.Keys}, err
}

func newPullPlan(at syntax.Range, state *metastore.State, action *plan.Pull) (p *pullPlan, err error) {
	p = &pullPlan{Pull: action, at: at, catalog: state.Catalog, query: state.Catalog.Queries[action.Plan.QueryId], limit: -1}
	keys := action.Plan.Keys
	action.Plan.Keys = nil
	p.encoded, err = proto.Marshal(action.Plan)
	action.Plan.Keys = keys
	for _, node := range action.Plan.Fragment.GetNodes() {
		if deliver := node.GetDeliver(); deliver != nil && deliver.Limit != nil {
			p.limit = *deliver.Limit
		}
	}
	return p, err
}

// newHeader shares all but its id with the plan's.
func (p *pullPlan) newHeader() *pb.QueryHeader {
	h := p.Header
	return &pb.QueryHeader{QueryId: plan.PullID(time.Now()), Columns: h.Columns, KeyColumns: h.KeyColumns, Table: h.Table, Limit: h.Limit}
}
