package syntax

func (w *writer) statement(s Statement) {
	switch s := s.(type) {
	case *Query:
		w.query(s)
	case *CreateSource:
		w.write("CREATE ")
		w.writeIf(s.OrReplace, "OR REPLACE ")
		w.writeIf(s.ReadOnly, "SOURCE ")
		w.create(string(s.Kind), s.IfNotExists, s.Name)
		w.definition(s.Columns, s.With)
		w.writeIf(s.As != nil, " AS ", s.As)
	case *InsertSelect:
		w.write("INSERT INTO ", s.Target)
		w.definition(nil, s.With)
		w.write(" ", s.Query)
	case *InsertValues:
		w.write("INSERT INTO ", s.Target)
		writeOptionalList(w, " (", s.Columns, ")")
		writeList(w, " VALUES ", s.Rows, "")
	case *Delete:
		w.write("DELETE FROM ", s.Target, " WHERE ", s.Where)
	case *AlterSource:
		w.write("ALTER ", s.Kind, " ", s.Name, " ")
		writeEach(w, s.Add, func(c *ColumnDef) { w.write("ADD COLUMN ", c) })
	case *DropSource:
		w.drop(string(s.Kind), s.IfExists, s.Name)
		w.writeIf(s.DeleteTopic, " DELETE TOPIC")
		w.writeIf(s.Cascade, " CASCADE")
	case *CreateView:
		w.write("CREATE ")
		w.writeIf(s.OrReplace, "OR REPLACE ")
		w.create("VIEW", s.IfNotExists, s.Name)
		w.write(" AS ", s.As)
	case *DropView:
		w.drop("VIEW", s.IfExists, s.Name)
		w.writeIf(s.Cascade, " CASCADE")
	case *CreateFunction:
		w.createFunction(s)
	case *DropFunction:
		w.drop("FUNCTION", s.IfExists, s.Name)
	case *CreateType:
		w.write("CREATE ")
		w.create("TYPE", s.IfNotExists, s.Name)
		w.write(" AS ", s.Type)
	case *DropType:
		w.drop("TYPE", s.IfExists, s.Name)
	case *CreateConnector:
		kind := "CREATE SOURCE CONNECTOR"
		if s.Sink {
			kind = "CREATE SINK CONNECTOR"
		}
		w.create(kind, s.IfNotExists, s.Name)
		w.definition(nil, s.With)
	case *DropConnector:
		w.drop("CONNECTOR", s.IfExists, s.Name)
	case *ControlQuery:
		w.writeIf(s.All, s.Verb, " ALL")
		w.writeIf(!s.All, s.Verb, " ", s.ID)
		w.writeIf(s.SkipLost, " SKIP LOST INPUT")
	case *Rebuild:
		w.writeIf(s.Cancel, "CANCEL ")
		w.write("REBUILD ", s.ID)
		w.definition(nil, s.With)
	case *Set:
		w.writeIf(s.System, "ALTER SYSTEM ")
		w.writeIf(!s.System, "SET ")
		w.write(QuoteString(s.Name.Value), " = ", s.Value)
	case *Unset:
		w.write("UNSET ", QuoteString(s.Name.Value))
	case *Define:
		w.write("DEFINE ", s.Name.Value, " = ", QuoteString(s.Value))
	case *Undefine:
		w.write("UNDEFINE ", s.Name.Value)
	case *RunScript:
		w.write("RUN SCRIPT ", QuoteString(s.Path))
	case *SetCLI:
		w.write("SET CLI ", s.Option, " ", s.Value)
	case *Spool:
		w.writeIf(s.Path == "", "SPOOL OFF")
		w.writeIf(s.Path != "", "SPOOL ", QuoteString(s.Path))
	default:
		w.inspection(s)
	}
}

// inspection writes the statements that change nothing.
func (w *writer) inspection(s Statement) {
	switch s := s.(type) {
	case *Show:
		w.write("SHOW ", s.What)
		w.writeIf(s.Extended, " EXTENDED")
	case *DescribeTopic:
		w.write("DESCRIBE TOPIC ", QuoteString(s.Topic.Value))
		w.writeIf(s.Limit != nil, " ", s.Limit)
	case *DescribeSource:
		w.write("DESCRIBE ", s.Name)
		w.writeIf(s.Extended, " EXTENDED")
	case *DescribeSources:
		w.write("DESCRIBE ", s.Kind, "S")
		w.writeIf(s.Extended, " EXTENDED")
	case *DescribeFunction:
		w.write("DESCRIBE FUNCTION ", s.Name)
	case *DescribeConnector:
		w.write("DESCRIBE CONNECTOR ", s.Name)
	case *Explain:
		w.writeIf(s.Statement != nil, "EXPLAIN ", s.Statement)
		w.writeIf(s.Statement == nil, "EXPLAIN ", s.QueryID)
	case *Print:
		w.write("PRINT ", QuoteString(s.Topic.Value))
		w.writeIf(s.FromBeginning, " FROM BEGINNING")
		w.writeIf(s.Interval != 1, " INTERVAL ", s.Interval)
		w.writeIf(s.Limit != nil, " ", s.Limit)
	case *AssertTopic:
		w.assert(s.NotExists, "TOPIC ", QuoteString(s.Topic.Value))
		w.definition(nil, s.With)
		w.writeIf(s.Timeout != nil, " TIMEOUT ", s.Timeout)
	case *AssertSchema:
		w.assert(s.NotExists, "SCHEMA")
		w.writeIf(s.Subject.Value != "", " SUBJECT ", QuoteString(s.Subject.Value))
		w.writeIf(s.ID != nil, " ID ", s.ID)
		w.writeIf(s.Timeout != nil, " TIMEOUT ", s.Timeout)
	case *AssertValues:
		if s.Tombstone {
			w.write("ASSERT NULL VALUES ", s.Target)
			w.row(s.Columns, "KEY", s.Values)
		} else {
			w.write("ASSERT VALUES ", s.Target)
			w.row(s.Columns, "VALUES", s.Values)
		}
	case *AssertSource:
		w.write("ASSERT ", s.Kind, " ", s.Name)
		w.definition(s.Columns, s.With)
	}
}

func (w *writer) create(kind string, ifNotExists bool, name Name) {
	w.write(kind)
	w.writeIf(ifNotExists, " IF NOT EXISTS")
	w.write(" ", name)
}

func (w *writer) drop(kind string, ifExists bool, name Name) {
	w.write("DROP ", kind)
	w.writeIf(ifExists, " IF EXISTS")
	w.write(" ", name)
}

func (w *writer) assert(notExists bool, what ...any) {
	w.write("ASSERT ")
	w.writeIf(notExists, "NOT EXISTS ")
	w.write(what...)
}

func (w *writer) definition(columns []*ColumnDef, properties []*Property) {
	writeOptionalList(w, " (", columns, ")")
	writeOptionalList(w, " WITH (", properties, ")")
}

func (w *writer) row(columns []Name, keyword string, values []Expr) {
	writeOptionalList(w, " (", columns, ")")
	writeList(w, " "+keyword+" (", values, ")")
}

func (w *writer) query(q *Query) {
	writeOptionalList(w, "WITH ", q.With, " ")
	for i, s := range q.Selects {
		w.writeIf(i > 0, " UNION ")
		w.writeIf(i > 0 && i >= q.Distinct, "ALL ")
		w.node(s)
	}
	writeOptionalList(w, " ORDER BY ", q.OrderBy, "")
	w.writeIf(q.Emit != nil, " ", q.Emit)
	w.paging(q)
}

func (w *writer) keys(clause string, keys []Expr) {
	w.writeIf(len(keys) > 0, clause)
	writeEach(w, keys, func(key Expr) { w.operand(key, concatLevel) })
}

// clause writes the nodes that are parts of a statement.
func (w *writer) clause(n Node) {
	switch n := n.(type) {
	case *Property:
		w.write(n.Name, " = ", n.Value)
	case *ColumnDef:
		w.write(n.Name, " ", n.Type)
		w.writeIf(n.Role == KeyColumn, " KEY")
		w.writeIf(n.Role == PrimaryKeyColumn, " PRIMARY KEY")
		w.writeIf(n.Role == HeadersColumn, " HEADERS")
		w.writeIf(n.Role == HeaderColumn, " HEADER(", QuoteString(n.HeaderKey), ")")
	case *InsertedRow:
		var values []Node
		for _, value := range n.Values {
			values = append(values, value)
		}
		for _, header := range n.Headers {
			values = append(values, header)
		}
		writeList(w, "(", values, ")")
	case *CommonTable:
		w.write(n.Name, " AS (", n.Query, ")")
	case *Select:
		w.write("SELECT ")
		w.writeIf(n.Distinct, "DISTINCT ")
		writeList(w, "", n.Items, "")
		w.writeIf(n.From != nil, " FROM ", n.From)
		for _, join := range n.Joins {
			w.write(" ", join)
		}
		w.writeIf(n.Window != nil, " ", n.Window)
		w.writeIf(n.Where != nil, " WHERE ", n.Where)
		w.keys(" GROUP BY ", n.GroupBy)
		w.keys(" PARTITION BY ", n.PartitionBy)
		w.writeIf(n.Having != nil, " HAVING ", n.Having)
		w.writeIf(n.Qualify != nil, " QUALIFY ", n.Qualify)
	case *Over:
		w.over(n)
	case *SelectItem:
		w.writeIf(n.Expr != nil, n.Expr)
		w.writeIf(n.Expr != nil && n.Star, "->")
		w.writeIf(n.Source.Value != "", n.Source, ".")
		w.writeIf(n.Star, "*")
		w.writeIf(n.Alias.Value != "", " AS ", n.Alias)
		w.writeIf(n.Header != nil, " AS ", n.Header)
	case *Header:
		w.writeIf(n.All, "HEADER(*)")
		w.writeIf(!n.All, "HEADER(", QuoteString(n.Key), ")")
	case *Relation:
		w.writeIf(n.Changes, "CHANGES")
		w.writeIf(n.Subquery != nil, "(", n.Subquery, ")")
		w.writeIf(n.Subquery == nil && n.Changes, "(", n.Name, ")")
		w.writeIf(n.Subquery == nil && !n.Changes, n.Name)
		w.writeIf(n.Alias.Value != "", " AS ", n.Alias)
	case *Join:
		cross := n.On == nil && n.Using == nil
		w.writeIf(cross, "CROSS JOIN ", n.Right)
		w.writeIf(!cross, n.Kind, " JOIN ", n.Right)
		w.writeIf(n.Within != nil, " ", n.Within)
		w.writeIf(n.On != nil, " ON ", n.On)
		writeOptionalList(w, " USING (", n.Using, ")")
	case *Within:
		w.writeIf(n.Before.Millis == n.After.Millis, "WITHIN ", n.Before)
		w.writeIf(n.Before.Millis != n.After.Millis, "WITHIN (", n.Before, ", ", n.After, ")")
		w.writeIf(n.Grace != nil, " GRACE PERIOD ", n.Grace)
	case *Window:
		w.write("WINDOW ", n.Kind, " (")
		w.writeIf(n.Kind != Session, "SIZE ")
		w.node(n.Size)
		w.writeIf(n.Advance != nil, ", ADVANCE BY ", n.Advance)
		w.writeIf(n.TimeZone != nil, ", TIME ZONE ", n.TimeZone)
		w.writeIf(n.Retention != nil, ", RETENTION ", n.Retention)
		w.writeIf(n.Grace != nil, ", GRACE PERIOD ", n.Grace)
		w.write(")")
	case *Duration:
		w.write(formatLength(n))
	case *OrderItem:
		w.node(n.Expr)
		w.writeIf(n.Descending, " DESC")
		w.writeIf(n.NullsFirst, " NULLS FIRST")
	case *Emit:
		w.writeIf(n.Final, "EMIT FINAL")
		w.writeIf(!n.Final, "EMIT CHANGES")
	case *Limit:
		w.rowCount("LIMIT", n)
	}
}
