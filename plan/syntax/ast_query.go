package syntax

// Query is a whole SELECT: a statement, the body of another one, or a subquery.
type Query struct {
	Range
	With    []*CommonTable
	Selects []*Select // one, or the branches of a UNION
	// Distinct counts the branches up to the last UNION without ALL, which drops the repeats among them.
	Distinct int
	OrderBy  []*OrderItem
	Emit     *Emit  // nil without EMIT
	Limit    *Limit // nil without LIMIT
	Offset   *Limit // nil without OFFSET
}

// CommonTable is "name AS (query)" in a WITH clause.
type CommonTable struct {
	Range
	Name  Name
	Query *Query
}

// Select is the part of a query from SELECT to QUALIFY. Absent clauses are nil.
type Select struct {
	Range
	Distinct    bool
	Items       []*SelectItem
	From        *Relation
	Joins       []*Join
	Window      *Window
	Where       Expr
	GroupBy     []Expr
	PartitionBy []Expr
	Having      Expr
	Qualify     Expr
}

// SelectItem is "expr [AS alias]", "expr AS HEADER(...)", or with Star one of "*", "source.*" and "expr->*".
type SelectItem struct {
	Range
	Expr   Expr // nil for "*" and "source.*"
	Alias  Name
	Star   bool
	Source Name // for "source.*"
	Header *Header
}

// Header is "HEADER('key')", or with All "HEADER(*)": where a value goes among a record's headers.
type Header struct {
	Range
	Key string
	All bool
}

// Relation is what FROM or JOIN reads: a name, or a subquery.
type Relation struct {
	Range
	Name     Name
	Subquery *Query
	// Changes is set for "CHANGES(name)" and "CHANGES(subquery)".
	Changes bool
	Alias   Name
}

// JoinKind tells which sides of a join keep their unmatched rows.
type JoinKind string

// The kinds of join.
const (
	InnerJoin JoinKind = "INNER"
	LeftJoin  JoinKind = "LEFT"
	RightJoin JoinKind = "RIGHT"
	FullJoin  JoinKind = "FULL"
)

// Join joins everything before it to Right.
type Join struct {
	Range
	Kind   JoinKind
	Right  *Relation
	Within *Within // may be nil
	On     Expr    // nil with Using, and in a CROSS JOIN, which has neither
	Using  []Name
}

// Within is the time window of a stream-stream join.
type Within struct {
	Range
	Before, After *Duration // the same node if one was written
	Grace         *Duration // may be nil
}

// Duration is a whole number of a time unit.
type Duration struct {
	Range
	Millis int64
	// Only a window's size and advance have these. Months stand in for Millis, and Weeks says that it was written in weeks.
	Months int64
	Weeks  bool
}

// WindowKind tells how a window groups time.
type WindowKind string

// The kinds of window.
const (
	Tumbling WindowKind = "TUMBLING"
	Hopping  WindowKind = "HOPPING"
	Session  WindowKind = "SESSION"
)

// Window is a WINDOW clause. Absent durations are nil.
type Window struct {
	Range
	Kind      WindowKind
	Size      *Duration // a session's gap
	Advance   *Duration
	TimeZone  *Literal
	Retention *Duration
	Grace     *Duration
}

// OrderItem is one key of ORDER BY.
type OrderItem struct {
	Range
	Expr       Expr
	Descending bool
	NullsFirst bool // otherwise NULLs come last, in either direction
}

// Emit is EMIT CHANGES or EMIT FINAL.
type Emit struct {
	Range
	Final bool
}

// Limit is the count of "LIMIT n", "FETCH FIRST n ROWS ONLY" or "OFFSET n".
type Limit struct {
	Range
	Count int64 // never negative
	// Parameter is set for a "?". Binding the query then fills in Count.
	Parameter *Parameter
}
