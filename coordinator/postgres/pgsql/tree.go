package pgsql

// Query is a SELECT, a VALUES list, or a set operation on two queries.
type Query struct {
	With []CommonTable
	// One of Select, Values and Operation is set.
	Select *Select
	Values [][]*Expr
	// Operation is "union", "except" or "intersect". It is "nested" for a query in parentheses, which is Left.
	Operation   string
	All         bool
	Left, Right *Query

	OrderBy       []Order
	Limit, Offset *Expr
}

// CommonTable is a query that WITH names.
type CommonTable struct {
	Name      string
	Columns   []string
	Query     *Query
	Recursive bool
}

// Select is the part of a query from SELECT to HAVING.
type Select struct {
	Distinct      bool
	DistinctOn    []*Expr
	Items         []Item
	From          *From
	Where, Having *Expr
	GroupBy       []*Expr
}

// Item is a column of a result, or a star.
type Item struct {
	Expr  *Expr
	Alias string
}

// Order is a key of ORDER BY.
type Order struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// From is a relation, a subquery, a function that returns rows, or a join.
type From struct {
	At           Token
	Schema, Name string
	Query        *Query
	Function     *Expr
	Ordinality   bool
	Alias        string
	Columns      []string

	// Join is "inner", "left", "right" or "full". A cross join is an inner one without a condition.
	Join        string
	Left, Right *From
	On          *Expr
	Using       []string
}

// Form is a kind of expression.
type Form uint8

// The forms, and the fields that each uses.
const (
	Literal    Form = iota // At: a string, a number, TRUE, FALSE or NULL
	Bound                  // At: a parameter
	Column                 // Qualifier and Name
	Star                   // Qualifier
	Call                   // Name and Args. An operator is a call of its symbol or keyword
	Quantified             // Args[0] Name ANY (Args[1]), or with All, ALL
	Cast                   // Args[0], to the type Name
	Case                   // Args: pairs of a condition and a result, then the result otherwise
	Array                  // Args
	Field                  // Args[0] and Name
	Subquery               // Query, as one value
	Exists                 // Query
	Collected              // Query, as an array
)

// Expr is an expression.
type Expr struct {
	Form            Form
	At              Token
	Qualifier, Name string
	Args            []*Expr
	Query           *Query
	All             bool

	// These belong to the call of an aggregate or a window function.
	Distinct, Over bool
	Filter         *Expr
	PartitionBy    []*Expr
	OrderBy        []Order
}
