package catalog

import (
	"hash/crc32"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

// The ids of the objects that are always there. PostgreSQL fixes all but those of information_schema and the database.
const (
	heapMethod        int64 = 2
	ownerID           int64 = 10
	systemSchemaID    int64 = 11
	btreeMethod       int64 = 403
	defaultTablespace int64 = 1663
	publicSchemaID    int64 = 2200
	standardSchemaID  int64 = 13000
	databaseID        int64 = 16384
	firstObjectID     int64 = 16388
)

var schemaIDs = map[string]int64{systemSchema: systemSchemaID, Schema: publicSchemaID, standardSchema: standardSchemaID}

// object is a relation with its id. The next two ids are those of its primary key's index and constraint.
type object struct {
	Relation
	oid  int64
	name value
	// columnNames are as values, and keys are the numbers of the primary key's columns.
	columnNames, keys []value
}

const idsPerObject = 4

func (o *object) indexID() int64      { return o.oid + 1 }
func (o *object) constraintID() int64 { return o.oid + 2 }
func (o *object) keyName() string     { return o.Name + "_pkey" }
func (o *object) isView() bool        { return o.Definition != "" }

// objects is Sluice's catalog at one moment.
type objects struct {
	all  []*object
	byID map[int64]*object
	// names has those of all relations and columns.
	names map[string]bool
}

// catalog asks for Sluice's catalog the first time that a query needs it.
func (r *run) catalog() *objects {
	if r.objects != nil {
		return r.objects
	}
	r.objects = &objects{byID: map[int64]*object{}, names: map[string]bool{}}
	relations, err := r.session.Relations(r.ctx)
	r.fail(err)
	slices.SortFunc(relations, func(a, b Relation) int { return strings.Compare(a.Name, b.Name) })
	names := r.objects.addNames(lists.Map(relations, func(relation Relation) string { return relation.Name }))
	for i, relation := range relations {
		// Clients carry an id from one query to the next, so it comes from the name and outlasts other changes.
		o := &object{Relation: relation, name: names[i], oid: firstObjectID + idsPerObject*int64(crc32.ChecksumIEEE([]byte(relation.Name))>>4)}
		for r.objects.byID[o.oid] != nil {
			o.oid += idsPerObject
		}
		o.columnNames = r.objects.addNames(lists.Map(o.Columns, func(c Column) string { return c.Name }))
		for n, column := range o.Columns {
			if column.Key {
				o.keys = append(o.keys, int64(n+1))
			}
		}
		r.objects.all, r.objects.byID[o.oid] = append(r.objects.all, o), o
	}
	return r.objects
}

// addNames returns the names of one namespace as values. None is a bareName if another has its spelling in lower case.
func (c *objects) addNames(names []string) []value {
	taken := map[string]bool{}
	for _, name := range names {
		taken[name], c.names[name] = true, true
	}
	return lists.Map(names, func(name string) value {
		if lower := strings.ToLower(name); name == strings.ToUpper(name) && plainName.MatchString(lower) && !taken[lower] {
			return bareName(name)
		}
		return name
	})
}

// objectOf returns the relation that has an id, or whose index or constraint has it. It is nil if there is none.
func (r *run) objectOf(id value) *object {
	oid := asInt(id)
	return r.catalog().byID[oid-oid%idsPerObject]
}

// namespace has the objects that a type such as regclass refers to.
type namespace struct {
	names map[int64]value
	ids   map[string]int64
}

func (n *namespace) add(oid int64, name value) {
	n.names[oid], n.ids[asString(name)] = name, oid
	if _, bare := name.(bareName); bare {
		n.ids[strings.ToLower(asString(name))] = oid
	}
}

func (r *run) namespace(typ uint32) *namespace {
	if r.namespaces[typ] != nil {
		return r.namespaces[typ]
	}
	n := &namespace{map[int64]value{}, map[string]int64{}}
	switch typ {
	case relationRefType:
		for _, system := range systemRelations() {
			n.add(system.oid, system.name)
		}
		for _, o := range r.catalog().all {
			if n.add(o.oid, o.name); o.keys != nil {
				n.add(o.indexID(), o.keyName())
			}
		}
	case schemaRefType:
		for name, oid := range schemaIDs {
			n.add(oid, name)
		}
	case roleRefType:
		n.add(ownerID, r.session.User())
	}
	r.namespaces[typ] = n
	return n
}

// lookUp returns a reference to the object with a name as SQL spells it, or nil.
func (r *run) lookUp(spelled string, typ uint32) value {
	if typ == procedureRefType {
		return procedure(strings.TrimPrefix(spelled, systemSchema+"."))
	}
	if typ == typeRefType {
		if oid := typeNamed(strings.Trim(strings.TrimPrefix(strings.ToLower(spelled), systemSchema+"."), `"`)); oid != 0 {
			return r.referTo(int64(oid), typ)
		}
		return nil
	}
	if parts := nameParts(spelled); len(parts) > 0 {
		if oid, found := r.namespace(typ).ids[asString(parts[len(parts)-1])]; found {
			return r.referTo(oid, typ)
		}
	}
	return nil
}

// nameParts returns the names between the dots, without their quotes. What cannot be read has none.
func nameParts(spelled string) (parts []value) {
	statements, _ := pgsql.Split(spelled)
	for _, t := range slices.Concat(statements...) {
		if !t.Is(".") {
			parts = append(parts, t.Text)
		}
	}
	return parts
}

// procedure refers to a function of PostgreSQL's. Its id is made from its name.
func procedure(name string) reference {
	if name == "-" {
		return reference{0, name}
	}
	return reference{int64(crc32.ChecksumIEEE([]byte(name)) >> 1), name}
}

// referTo converts an id or a name to a type such as regclass.
func (r *run) referTo(v value, typ uint32) value {
	oid := asInt(v)
	if _, isNumber := asNumber(v); !isNumber && asString(oid) != asString(v) {
		found := r.lookUp(asString(v), typ)
		if found == nil && typ == relationRefType {
			r.fail(pgsql.Errorf(pgsql.UndefinedTable, "the relation %.100s does not exist", asString(v)))
		} else if found == nil {
			r.fail(pgsql.Errorf(pgsql.UndefinedObject, "there is no %s called %.100s", typeOf(typ).name, asString(v)))
		}
		return found
	}
	if known, ok := v.(reference); ok && typ == procedureRefType {
		return known
	} else if oid == 0 {
		return reference{0, "-"}
	} else if typ == typeRefType {
		return reference{oid, formatType(uint32(oid), -1)}
	} else if name := r.namespace(typ).names[oid]; name != nil {
		return reference{oid, asString(r.quoteValue(name))}
	}
	return reference{oid, asString(oid)}
}

func lookingUp(typ uint32) function {
	return strict(typ, 1, func(r *run, x row) value { return r.lookUp(asString(x[0]), typ) })
}

// ofObject is a function whose first argument is an id. It is NULL if that is not of a relation, or the text is empty.
func ofObject(arguments int, describe func(r *run, o *object, rest row) string) function {
	return strict(textType, arguments, func(r *run, x row) value {
		if o := r.objectOf(x[0]); o != nil {
			return nonEmpty(describe(r, o, x))
		}
		return nil
	})
}

func nonEmpty(text string) value {
	if text == "" {
		return nil
	}
	return text
}

func (r *run) keyColumns(o *object) []string {
	return lists.Map(o.keys, func(number value) string { return asString(r.quoteValue(o.columnNames[asInt(number)-1])) })
}

func (r *run) indexDefinition(o *object) string {
	return "CREATE UNIQUE INDEX " + QuoteName(o.keyName()) + " ON " + Schema + "." + asString(r.quoteValue(o.name)) +
		" USING btree (" + strings.Join(r.keyColumns(o), ", ") + ")"
}

// nth returns the item at a place that counts from 1, or the zero value.
func nth[T any](items []T, place value) (item T) {
	if n := asInt(place); n >= 1 && n <= int64(len(items)) {
		return items[n-1]
	}
	return item
}

// typeFacts returns the columns of information_schema.columns that follow from a type's id and modifier.
func typeFacts(typ, modifier int64) cells {
	numeric := func(precision, scale value, radix int64) cells {
		return cells{"numeric_precision": precision, "numeric_scale": scale, "numeric_precision_radix": radix}
	}
	switch typ {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return numeric(8*int64(TypeSize(uint32(typ))), int64(0), 2)
	case pgtype.Float8OID:
		return numeric(int64(53), nil, 2)
	case pgtype.NumericOID:
		digits, decimals := unpackNumeric(modifier)
		return numeric(digits, decimals, 10)
	case pgtype.DateOID:
		return cells{"datetime_precision": int64(0)}
	case pgtype.TimeOID, pgtype.TimestamptzOID:
		return cells{"datetime_precision": int64(3)}
	}
	return nil
}

func typeFact(name string) function {
	return strict(intType, 2, func(_ *run, x row) value { return typeFacts(asInt(x[0]), asInt(x[1]))[name] })
}

// ofAttribute is a function whose first argument is a row of pg_attribute.
func ofAttribute(result uint32, column string) function {
	return strict(result, 2, func(_ *run, x row) value { return memberOf(x[0], column) })
}

// granted stands for each question about a privilege. Sluice's roles are checked when a statement runs.
var granted = always(boolType, true)

var objectFunctions = map[string]function{
	"format_type": strict(textType, 2, func(_ *run, x row) value {
		if x[0] == nil {
			return nil
		}
		return formatType(uint32(asInt(x[0])), asInt(x[1]))
	}).withNulls(),
	"to_regclass":     lookingUp(relationRefType),
	"to_regtype":      lookingUp(typeRefType),
	"to_regnamespace": lookingUp(schemaRefType),
	"obj_description": ofObject(1, func(_ *run, o *object, x row) string {
		if asInt(x[0]) != o.oid {
			return ""
		}
		return o.Comment
	}),
	"col_description": ofObject(2, func(_ *run, o *object, x row) string { return nth(o.Columns, x[1]).Comment }),
	"pg_get_viewdef":  ofObject(1, func(_ *run, o *object, _ row) string { return o.Definition }),
	"pg_get_indexdef": ofObject(1, func(r *run, o *object, x row) string {
		if len(x) > 1 && asInt(x[1]) > 0 {
			return nth(r.keyColumns(o), x[1])
		}
		return r.indexDefinition(o)
	}),
	"pg_get_constraintdef": ofObject(1, func(r *run, o *object, _ row) string {
		return "PRIMARY KEY (" + strings.Join(r.keyColumns(o), ", ") + ")"
	}),
	"pg_get_userbyid":     strict(pgtype.NameOID, 1, func(r *run, _ row) value { return r.session.User() }),
	"pg_encoding_to_char": always(pgtype.NameOID, "UTF8"),
	"parse_ident":         strict(pgtype.TextArrayOID, 1, func(_ *run, x row) value { return nameParts(asString(x[0])) }),

	"_pg_truetypid":               ofAttribute(pgtype.OIDOID, "atttypid"),
	"_pg_truetypmod":              ofAttribute(intType, "atttypmod"),
	"_pg_numeric_precision":       typeFact("numeric_precision"),
	"_pg_numeric_precision_radix": typeFact("numeric_precision_radix"),
	"_pg_numeric_scale":           typeFact("numeric_scale"),
	"_pg_datetime_precision":      typeFact("datetime_precision"),
	"_pg_char_max_length":         typeFact("character_maximum_length"),
	"_pg_char_octet_length":       typeFact("character_octet_length"),

	"pg_table_is_visible":        granted,
	"pg_type_is_visible":         granted,
	"pg_function_is_visible":     granted,
	"pg_collation_is_visible":    granted,
	"pg_has_role":                granted,
	"has_database_privilege":     granted,
	"has_schema_privilege":       granted,
	"has_table_privilege":        granted,
	"has_column_privilege":       granted,
	"has_any_column_privilege":   granted,
	"pg_relation_is_publishable": always(boolType, false),
	"pg_is_other_temp_schema":    always(boolType, false),
	"pg_my_temp_schema":          always(pgtype.OIDOID, int64(0)),

	// Sluice has none of these, and does not know its tables' sizes.
	"shobj_description":                  always(textType, nil),
	"pg_get_function_result":             always(textType, nil),
	"pg_get_function_arguments":          always(textType, nil),
	"pg_get_function_identity_arguments": always(textType, nil),
	"pg_get_expr":                        always(textType, nil),
	"pg_get_serial_sequence":             always(textType, nil),
	"pg_get_partkeydef":                  always(textType, nil),
	"pg_tablespace_location":             always(textType, ""),
	"pg_index_column_has_property":       always(boolType, nil),
	"pg_indexam_has_property":            always(boolType, nil),
	"pg_relation_size":                   always(pgtype.Int8OID, nil),
	"pg_table_size":                      always(pgtype.Int8OID, nil),
	"pg_indexes_size":                    always(pgtype.Int8OID, nil),
	"pg_total_relation_size":             always(pgtype.Int8OID, nil),
	"pg_tablespace_size":                 always(pgtype.Int8OID, nil),
	"pg_database_size":                   always(pgtype.Int8OID, nil),
	"pg_stat_get_numscans":               always(pgtype.Int8OID, nil),
}

func ofSession(fact func(Session) string) function {
	return strict(pgtype.NameOID, 0, func(r *run, _ row) value { return fact(r.session) })
}

func currentSetting(r *run, x row) value {
	for name, setting := range r.session.Settings() {
		if strings.EqualFold(name, asString(x[0])) {
			return setting
		}
	}
	if mayBeMissing := len(x) > 1 && x[1] == true; !mayBeMissing {
		r.fail(pgsql.Errorf(pgsql.UndefinedObject, "there is no setting %.100s", asString(x[0])))
	}
	return nil
}

var sessionFunctions = map[string]function{
	"version":             always(textType, "PostgreSQL "+Version+" (Sluice)"),
	"current_user":        ofSession(Session.User),
	"session_user":        ofSession(Session.User),
	"current_role":        ofSession(Session.User),
	"user":                ofSession(Session.User),
	"current_database":    ofSession(Session.Database),
	"current_catalog":     ofSession(Session.Database),
	"current_schema":      always(pgtype.NameOID, Schema),
	"getdatabaseencoding": always(pgtype.NameOID, "UTF8"),
	"pg_client_encoding":  always(pgtype.NameOID, "UTF8"),
	"pg_is_in_recovery":   always(boolType, false),
	"pg_backend_pid":      strict(intType, 0, func(r *run, _ row) value { return int64(r.session.ProcessID()) }),
	"current_setting":     strict(textType, 1, currentSetting),
	"set_config": strict(textType, 3, func(r *run, x row) value {
		r.fail(r.session.Set(r.ctx, asString(x[0]), asString(x[1]), x[2] == true))
		return currentSetting(r, row{x[0], true})
	}),
	"current_schemas": strict(pgtype.NameArrayOID, 1, func(_ *run, x row) value {
		if x[0] == true {
			return []value{systemSchema, Schema}
		}
		return []value{Schema}
	}),
	// Pools call this to reset a connection. No lock can have been taken.
	"pg_advisory_unlock_all": always(textType, ""),
}
