package route

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// provisionalFor is how long a router that lacks its key's schema is used before the registry
// is asked again. Asking for each query would make them all wait for a slow registry.
const provisionalFor = time.Second

// Cache keeps the routers of recently read tables.
type Cache struct {
	schemas registry.Client
	entries *lru.Cache[*pb.Query, entry]
}

type entry struct {
	router *Router
	// retryAt is when a provisional router is made again.
	retryAt time.Time
}

// NewCache returns a cache of at most size routers. The registry is nil if there is none.
func NewCache(schemas registry.Client, size int) *Cache {
	entries, _ := lru.New[*pb.Query, entry](max(size, 1)) // It refuses only a size below one.
	return &Cache{schemas, entries}
}

// Get returns the router for the table that a query materializes.
func (c *Cache) Get(ctx context.Context, query *pb.Query) *Router {
	cached, found := c.entries.Get(query)
	if found && (!cached.router.provisional || time.Now().Before(cached.retryAt)) {
		return cached.router
	}
	if found {
		// Other callers go on with the old router while this one waits for the registry.
		c.entries.Add(query, entry{cached.router, time.Now().Add(provisionalFor)})
	}
	router := newRouter(ctx, query.Plan, c.schemas)
	c.entries.Add(query, entry{router, time.Now().Add(provisionalFor)})
	return router
}
