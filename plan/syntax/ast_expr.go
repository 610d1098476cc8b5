package syntax

// Name is the name of a source, column, alias, type or the like.
type Name struct {
	Range
	Value string // empty if an optional name is absent
}

// Expr is an expression.
type Expr interface {
	Node
	expr()
}

// LiteralKind tells how a literal was written.
type LiteralKind uint8

// The kinds of literal.
const (
	NullLiteral    LiteralKind = iota
	BooleanLiteral             // Bool
	IntegerLiteral             // Int: an INT if it fits 32 bits, else a BIGINT
	DecimalLiteral             // Text: an optional minus, digits, a point and digits; "0.5" for .5, "3." for 3.
	DoubleLiteral              // Float
	StringLiteral              // Text
)

// Literal is a constant. A minus sign before a number is part of it.
type Literal struct {
	Range
	Kind  LiteralKind
	Text  string // the value as text, for every kind; a string without its quotes
	Int   int64
	Float float64
	Bool  bool
}

// Parameter is a "?", to be bound as a value.
type Parameter struct {
	Range
	Index int // from 0, in order of appearance in the statement
}

// ColumnRef is "name" or "source.name". Without a source it may also be a lambda's parameter.
type ColumnRef struct {
	Range
	Source string
	Name   string
}

// TimeUnit is a reserved unit, such as DAYS, passed to a function. The units
// that are not reserved (DAY, WEEK, MONTH and so on) parse as a ColumnRef; see CalendarUnit.
type TimeUnit struct {
	Range
	Unit string // MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS, MONTHS or YEARS
}

// Operator is an operator, in its canonical spelling.
type Operator string

// The operators. Plus and Minus are both unary and binary.
const (
	Plus           Operator = "+"
	Minus          Operator = "-"
	Times          Operator = "*"
	Divide         Operator = "/"
	Modulo         Operator = "%"
	Concat         Operator = "||"
	Equal          Operator = "="
	NotEqual       Operator = "<>"
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	Distinct       Operator = "IS DISTINCT FROM"
	NotDistinct    Operator = "IS NOT DISTINCT FROM"
	Not            Operator = "NOT"
	And            Operator = "AND"
	Or             Operator = "OR"
)

// Unary is Plus, Minus or Not before an operand.
type Unary struct {
	Range
	Op Operator
	X  Expr
}

// Binary is an operator between two operands.
type Binary struct {
	Range
	Op          Operator
	Left, Right Expr
}

// IsNull is "x IS [NOT] NULL".
type IsNull struct {
	Range
	X   Expr
	Not bool
}

// Between is "x [NOT] BETWEEN low AND high".
type Between struct {
	Range
	X, Low, High Expr
	Not          bool
}

// In is "x [NOT] IN (list)".
type In struct {
	Range
	X    Expr
	List []Expr
	Not  bool
}

// SubqueryTest is "x [NOT] IN (query)", or without X "EXISTS (query)".
type SubqueryTest struct {
	Range
	X     Expr
	Query *Query
	Not   bool
}

// Like is "x [NOT] LIKE pattern [ESCAPE 'c']".
type Like struct {
	Range
	X, Pattern Expr
	Escape     string // one character, or empty
	Not        bool
	IgnoreCase bool // ILIKE
}

// CastKind tells how a conversion was written.
type CastKind uint8

// The kinds of conversion.
const (
	PlainCast    CastKind = iota // CAST(x AS type), or x::type
	TryCast                      // TRY_CAST(x AS type)
	TypedLiteral                 // DATE '2031-04-05'
)

// Cast converts a value to a type.
type Cast struct {
	Range
	X    Expr
	Type *Type
	Kind CastKind
}

// Case is "CASE [operand] WHEN ... THEN ... [ELSE ...] END".
type Case struct {
	Range
	Operand Expr // nil unless the conditions are values to compare it with
	Whens   []When
	Else    Expr // may be nil
}

// When is one branch of a Case.
type When struct{ Condition, Result Expr }

// Array is "ARRAY[elements]". The parser lets it be empty.
type Array struct {
	Range
	Elements []Expr
}

// Map is "MAP(key := value, ...)". The parser lets it be empty.
type Map struct {
	Range
	Entries []MapEntry
}

// MapEntry is one entry of a Map.
type MapEntry struct{ Key, Value Expr }

// Struct is "STRUCT(name := value, ...)".
type Struct struct {
	Range
	Fields []StructField
}

// StructField is one field of a Struct.
type StructField struct {
	Name  Name
	Value Expr
}

// Subscript is "x[index]".
type Subscript struct {
	Range
	X, Index Expr
}

// Field is "x->name".
type Field struct {
	Range
	X    Expr
	Name Name
}

// Call is a function call. "f(*)" has no arguments.
type Call struct {
	Range
	Name Name // always upper case
	Args []Expr
	// Distinct, OrderBy and Filter are those of "f(DISTINCT x ORDER BY y) FILTER (WHERE z)".
	Distinct bool
	OrderBy  []*OrderItem
	Filter   Expr
	// Over is nil without OVER. IgnoreNulls is set only with it.
	Over        *Over
	IgnoreNulls bool
}

// Lambda is "x => body" or "(x, y) => body". It appears only among the last arguments of a Call.
type Lambda struct {
	Range
	Params []Name
	Body   Expr
}

func (*Literal) expr()      {}
func (*Parameter) expr()    {}
func (*ColumnRef) expr()    {}
func (*TimeUnit) expr()     {}
func (*Unary) expr()        {}
func (*Binary) expr()       {}
func (*IsNull) expr()       {}
func (*Between) expr()      {}
func (*In) expr()           {}
func (*SubqueryTest) expr() {}
func (*Like) expr()         {}
func (*Cast) expr()         {}
func (*Case) expr()         {}
func (*Array) expr()        {}
func (*Map) expr()          {}
func (*Struct) expr()       {}
func (*Subscript) expr()    {}
func (*Field) expr()        {}
func (*Call) expr()         {}
func (*Lambda) expr()       {}

// TypeKind tells the shape of a Type.
type TypeKind uint8

// The shapes of a type.
const (
	NamedType   TypeKind = iota // Name: a primitive (INT, INTEGER, VARCHAR ...) or one from CREATE TYPE
	DecimalType                 // Precision and Scale, not yet checked
	ArrayType                   // Element
	MapType                     // Key and Element
	StructType                  // Fields
)

// Type is a type as it was written.
type Type struct {
	Range
	Kind             TypeKind
	Name             string
	Precision, Scale int
	Key, Element     *Type
	Fields           []TypeField
}

// TypeField is one field of a STRUCT type.
type TypeField struct {
	Name Name
	Type *Type
}
