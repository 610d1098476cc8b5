// Package plan checks a parsed statement against the catalog and says what it
// should do. It does no I/O of its own and never changes its inputs: Compile
// returns an Action for the caller to carry out, and Apply gives the catalog
// that follows a change.
//
// A SELECT goes through stages, which this package drives and of which none imports a later one:
// syntax parses it, bind makes a tree of logical operators, rewrite adds state and shuffles,
// fragment lays it out for workers, and upgrade fits it to the plan that it replaces.
//
// A user's mistake is a *syntax.Error. Any other error comes from the
// Environment. Everything here is safe for concurrent use.
package plan

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/registry"
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Environment is what Compile may ask of the world outside the catalog.
type Environment interface {
	// DescribeTopic returns nil, and no error, if the topic does not exist.
	DescribeTopic(ctx context.Context, name string) (*TopicInfo, error)
	// Registry returns nil if there is no schema registry.
	Registry() registry.Client
	// Positions returns nil if there is no Kafka to ask. A query is then left without its Start.
	Positions() Positions
	// NewUID returns a random id for a query, made of lower-case letters and digits.
	NewUID() string
	Now() time.Time
}

// TopicInfo describes a topic that exists.
type TopicInfo struct {
	Partitions int32
	// Replicas and RetentionMs are zero if unknown. A retention of -1 is for ever.
	Replicas    int32
	RetentionMs int64
	Compacted   bool
}

// NewTopicInfo describes a topic by its Kafka settings, which may be nil.
func NewTopicInfo(partitions, replicas int32, configs map[string]string) *TopicInfo {
	retention, _ := strconv.ParseInt(configs["retention.ms"], 10, 64)
	return &TopicInfo{Partitions: partitions, Replicas: replicas, RetentionMs: retention, Compacted: strings.Contains(configs["cleanup.policy"], "compact")}
}

// Action is what a statement asks for: a *Change, *Insert, *Push, *Pull, *Answer,
// *SessionChange, *Explain or *Inspect.
type Action interface{ action() }

// Change alters the catalog. The caller creates the topics, registers the
// schemas, applies the change, and then deletes the topics and subjects.
// It fills in Start for each query that is put without one.
type Change struct {
	// Catalog is nil if the statement has nothing to do, as with IF NOT EXISTS.
	Catalog        *pb.CatalogChange
	CreateTopics   []NewTopic
	Register       []*pb.Serde // for format.Register
	DeleteTopics   []string
	DeleteSubjects []string
	Message        string
	QueryID        string // the query that the statement starts or replaces, if any
	Warnings       []string
	// Effect is set for the statements that define something, and for REBUILD.
	Effect pb.Effect
	// For a rebuild, Why says what rules out a change in place, and Reads counts the offsets that the new version must read.
	Why   string
	Reads int64
	// SkippedAt is InputSkip.time, if the statement takes queries past lost input. Only their tasks can say what was lost.
	SkippedAt int64

	// unfilled lists, in words, the columns that a change in place leaves NULL in a table's stored rows.
	unfilled string
}

// NewTopic is a topic to create.
type NewTopic struct {
	Name       string
	Partitions int32
	Replicas   int32 // zero: the broker's default
	Configs    map[string]string
}

// Insert writes rows to a topic, through format.NewRecordEncoder.
type Insert struct {
	Topic *pb.Topic
	// Batch is laid out as a Sink's input, and its Meta has each record's time.
	// INSERT gives its rows, and DELETE one tombstone for each key.
	Batch *vector.Batch
	// Deletes is set for DELETE, which must also remove the rows that other producers wrote under its keys.
	Deletes bool
	Message string
}

// Push runs a query for one client. The caller fills in Query.Start if it is empty.
type Push struct {
	Query  *pb.Query
	Header *pb.QueryHeader
	// Bounded marks a pull query, which stops at its topics' present ends.
	Bounded bool
	// Summary, if set, turns the rows of such a query into its answer.
	Summary *pb.Summary
	// Batch is set if that query does more than filter, project and summarize streams. Query.Plan then only reads its topics.
	Batch *pb.BatchPlan
}

// Pull reads the materialized result of a persistent query.
type Pull struct {
	Plan   *pb.PullPlan
	Header *pb.QueryHeader
	// Keys, if set, lets Plan serve other values of the parameters.
	Keys *bind.KeyTemplate
}

// SessionChange replaces the session for the statements that follow.
type SessionChange struct {
	Session  *pb.Session
	Message  string
	Warnings []string
}

// Explain shows a query and runs nothing.
type Explain struct {
	// Query has no plan if the statement is a pull query of a table, or of no source.
	Query *pb.Query
	Pull  *pb.PullPlan
	Batch *pb.BatchPlan
	// Summary is set for a pull query that groups or orders.
	Summary *pb.Summary
	// Header is set for a SELECT, and has the columns that its client gets.
	Header *pb.QueryHeader
	// Running tells that Query is in the catalog, so the caller may have counts for it.
	Running bool
}

// Inspect is a statement that only looks at the catalog or reaches outside it,
// such as SHOW, DESCRIBE, PRINT, ASSERT and those about connectors.
type Inspect struct{ Statement syntax.Statement }

func (*Change) action()        {}
func (*Insert) action()        {}
func (*Push) action()          {}
func (*Pull) action()          {}
func (*SessionChange) action() {}
func (*Explain) action()       {}
func (*Inspect) action()       {}
