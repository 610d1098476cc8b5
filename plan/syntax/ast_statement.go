package syntax

// Statement is one statement. Its range leaves out the semicolon.
type Statement interface {
	Node
	statement()
	setRange(Range)
}

// SourceKind is STREAM or TABLE.
type SourceKind string

// The kinds of source.
const (
	Stream SourceKind = "STREAM"
	Table  SourceKind = "TABLE"
)

// Property is "name = value" in a WITH list.
type Property struct {
	Range
	Name  Name // upper case, except that a connector's quoted names keep their case
	Value *Literal
}

// ColumnRole tells where in a record a column lives.
type ColumnRole uint8

// The roles of a column.
const (
	ValueColumn ColumnRole = iota
	KeyColumn
	PrimaryKeyColumn
	HeadersColumn
	HeaderColumn // the header named HeaderKey
)

// ColumnDef declares a column.
type ColumnDef struct {
	Range
	Name      Name
	Type      *Type
	Role      ColumnRole
	HeaderKey string
}

// CreateSource is CREATE STREAM or CREATE TABLE, over a topic or AS a query.
type CreateSource struct {
	Range
	Kind        SourceKind
	OrReplace   bool
	ReadOnly    bool // CREATE SOURCE STREAM or TABLE
	IfNotExists bool
	Name        Name
	Columns     []*ColumnDef
	With        []*Property
	As          *Query // nil over a topic
	// Joined is not part of the text. It says that the script goes on to join a stream with this table: see JoinedTables.
	Joined bool
}

// InsertSelect is "INSERT INTO stream SELECT ...".
type InsertSelect struct {
	Range
	Target Name
	With   []*Property
	Query  *Query
	// Replaces is not part of the text. It is the id of a running query whose new version this is.
	Replaces string
}

// InsertValues is "INSERT INTO source VALUES (...), ...".
type InsertValues struct {
	Range
	Target  Name
	Columns []Name
	Rows    []*InsertedRow
}

// InsertedRow is one pair of parentheses after VALUES.
type InsertedRow struct {
	Range
	Values []Expr
	// Headers are the values that have AS HEADER. They take no column.
	Headers []*SelectItem
}

// Delete is "DELETE FROM table WHERE ...".
type Delete struct {
	Range
	Target Name
	Where  Expr
}

// AlterSource is "ALTER STREAM or TABLE name ADD COLUMN ...".
type AlterSource struct {
	Range
	Kind SourceKind
	Name Name
	Add  []*ColumnDef
}

// DropSource is DROP STREAM or DROP TABLE.
type DropSource struct {
	Range
	Kind        SourceKind
	IfExists    bool
	Name        Name
	DeleteTopic bool
	Cascade     bool
}

// CreateType is CREATE TYPE.
type CreateType struct {
	Range
	IfNotExists bool
	Name        Name
	Type        *Type
}

// DropType is DROP TYPE.
type DropType struct {
	Range
	IfExists bool
	Name     Name
}

// ControlVerb is what a ControlQuery does.
type ControlVerb string

// The ways to control a persistent query.
const (
	Terminate ControlVerb = "TERMINATE"
	Pause     ControlVerb = "PAUSE"
	Resume    ControlVerb = "RESUME"
)

// ControlQuery is TERMINATE, PAUSE or RESUME, of one query or of all.
type ControlQuery struct {
	Range
	Verb ControlVerb
	All  bool
	ID   Name
	// SkipLost is RESUME's SKIP LOST INPUT.
	SkipLost bool
}

// Rebuild is REBUILD or CANCEL REBUILD of a query.
type Rebuild struct {
	Range
	Cancel bool
	ID     Name
	With   []*Property
}

// Listing is what SHOW lists, in its canonical spelling.
type Listing string

// The things that SHOW lists.
const (
	Streams          Listing = "STREAMS"
	Tables           Listing = "TABLES"
	Views            Listing = "VIEWS"
	Queries          Listing = "QUERIES"
	Topics           Listing = "TOPICS"
	AllTopics        Listing = "ALL TOPICS"
	Functions        Listing = "FUNCTIONS"
	Types            Listing = "TYPES"
	Properties       Listing = "PROPERTIES"
	Variables        Listing = "VARIABLES"
	Connectors       Listing = "CONNECTORS"
	SourceConnectors Listing = "SOURCE CONNECTORS"
	SinkConnectors   Listing = "SINK CONNECTORS"
	ConnectorPlugins Listing = "CONNECTOR PLUGINS"
)

// Show is SHOW or LIST.
type Show struct {
	Range
	What     Listing
	Extended bool
}

// DescribeSource is "DESCRIBE name".
type DescribeSource struct {
	Range
	Name     Name
	Extended bool
}

// DescribeSources is DESCRIBE STREAMS or DESCRIBE TABLES.
type DescribeSources struct {
	Range
	Kind     SourceKind
	Extended bool
}

// DescribeFunction is DESCRIBE FUNCTION.
type DescribeFunction struct {
	Range
	Name Name
}

// DescribeConnector is DESCRIBE CONNECTOR.
type DescribeConnector struct {
	Range
	Name Name
}

// Explain is EXPLAIN of a statement, or else of a persistent query.
type Explain struct {
	Range
	Statement Statement
	QueryID   Name
}

// Print is "PRINT topic".
type Print struct {
	Range
	Topic         Name // case kept
	FromBeginning bool
	Interval      int64  // show every n-th record; at least 1
	Limit         *Limit // may be nil
}

// Set is SET, or with System ALTER SYSTEM.
type Set struct {
	Range
	System bool
	Name   Name // case kept
	Value  *Literal
}

// Unset is UNSET.
type Unset struct {
	Range
	Name Name // case kept
}

// Define is DEFINE.
type Define struct {
	Range
	Name  Name // case kept; variables match in any case
	Value string
}

// Undefine is UNDEFINE.
type Undefine struct {
	Range
	Name Name // case kept
}

// CreateConnector is CREATE SOURCE CONNECTOR or CREATE SINK CONNECTOR.
type CreateConnector struct {
	Range
	Sink        bool
	IfNotExists bool
	Name        Name
	With        []*Property
}

// DropConnector is DROP CONNECTOR.
type DropConnector struct {
	Range
	IfExists bool
	Name     Name
}

// AssertTopic is ASSERT TOPIC.
type AssertTopic struct {
	Range
	NotExists bool
	Topic     Name // case kept
	With      []*Property
	Timeout   *Duration // may be nil
}

// AssertSchema is ASSERT SCHEMA, with a subject, an id or both.
type AssertSchema struct {
	Range
	NotExists bool
	Subject   Name      // case kept
	ID        *Literal  // an integer, or nil
	Timeout   *Duration // may be nil
}

// AssertValues is a test script's ASSERT VALUES, or with Tombstone ASSERT NULL VALUES.
type AssertValues struct {
	Range
	Tombstone bool
	Target    Name
	Columns   []Name
	Values    []Expr
}

// AssertSource is a test script's ASSERT STREAM or ASSERT TABLE.
type AssertSource struct {
	Range
	Kind    SourceKind
	Name    Name
	Columns []*ColumnDef
	With    []*Property
}

// RunScript is the shell's RUN SCRIPT.
type RunScript struct {
	Range
	Path string
}

// SetCLI is "SET CLI option value", which lays out the tables of ksqlDB's shell.
type SetCLI struct {
	Range
	Option, Value string
}

// DescribeTopic is "DESCRIBE TOPIC 'name' [LIMIT n]".
type DescribeTopic struct {
	Range
	Topic Name
	Limit *Limit
}

// Spool is the shell's SPOOL.
type Spool struct {
	Range
	Path string // empty for SPOOL OFF
}

func (*Query) statement()             {}
func (*CreateSource) statement()      {}
func (*InsertSelect) statement()      {}
func (*InsertValues) statement()      {}
func (*Delete) statement()            {}
func (*AlterSource) statement()       {}
func (*DropSource) statement()        {}
func (*CreateType) statement()        {}
func (*DropType) statement()          {}
func (*Rebuild) statement()           {}
func (*ControlQuery) statement()      {}
func (*Show) statement()              {}
func (*DescribeSource) statement()    {}
func (*DescribeSources) statement()   {}
func (*DescribeFunction) statement()  {}
func (*DescribeConnector) statement() {}
func (*Explain) statement()           {}
func (*Print) statement()             {}
func (*Set) statement()               {}
func (*Unset) statement()             {}
func (*Define) statement()            {}
func (*Undefine) statement()          {}
func (*CreateConnector) statement()   {}
func (*DropConnector) statement()     {}
func (*AssertTopic) statement()       {}
func (*AssertSchema) statement()      {}
func (*AssertValues) statement()      {}
func (*AssertSource) statement()      {}
func (*RunScript) statement()         {}
func (*SetCLI) statement()            {}
func (*DescribeTopic) statement()     {}
func (*Spool) statement()             {}
