package catalog

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"
)

const systemSchema, standardSchema = "pg_catalog", "information_schema"

// relationList has a line for each system relation, as scripts/postgres-catalog writes it:
// its schema, its name, its id or 0, and then name:type for each column.
//
//go:embed relations.txt
var relationList string

type systemRelation struct {
	schema, name string
	oid          int64
	fields       []field
}

var systemRelations = sync.OnceValue(func() map[string]*systemRelation {
	all := map[string]*systemRelation{}
	for line := range strings.Lines(relationList) {
		words := strings.Fields(line)
		relation := &systemRelation{schema: words[0], name: words[1], oid: int64(parseOID(words[2]))}
		if relation.oid == 0 {
			relation.oid = standardSchemaID + 1 + int64(len(all))
		}
		for _, column := range words[3:] {
			name, typ, _ := strings.Cut(column, ":")
			relation.fields = append(relation.fields, field{name, parseOID(typ)})
		}
		all[relation.schema+"."+relation.name] = relation
	}
	return all
})

// cells are the columns of a row that differ from their defaults.
type cells = map[string]value

// defaultOf gives what most rows have: false, 0 or "" in the catalog's own tables, and otherwise NULL.
func defaultOf(system *systemRelation, typ uint32) value {
	switch {
	case system.schema != systemSchema:
		return nil
	case typ == boolType:
		return false
	case typ == procedureRefType:
		return procedure("-")
	case typ == pgtype.QCharOID:
		return ""
	case typeOf(typ).category == "N":
		return int64(0)
	}
	return nil
}

func (r *run) rowsOf(system *systemRelation) []row {
	if rows, built := r.contents[system]; built {
		return rows
	}
	defaults, places := make(row, len(system.fields)), map[string]int{}
	for i, f := range system.fields {
		defaults[i], places[f.name] = defaultOf(system, f.typ), i
	}
	var rows []row
	add := func(given cells) {
		values := slices.Clone(defaults)
		for name, v := range given {
			if i, has := places[name]; has {
				values[i] = v
			}
		}
		rows = append(rows, values)
	}
	if system.schema == systemSchema {
		r.fillSystem(system.name, add)
	} else {
		r.fillStandard(system.name, add)
	}
	r.contents[system] = rows
	return rows
}

// fillSystem adds the rows of a relation of pg_catalog.
func (r *run) fillSystem(relation string, add func(cells)) {
	user := r.session.User()
	switch relation {
	case "pg_namespace":
		for _, name := range slices.Sorted(maps.Keys(schemaIDs)) {
			add(cells{"oid": schemaIDs[name], "nspname": name, "nspowner": ownerID})
		}
	case "pg_database":
		const utf8 int64 = 6
		add(cells{
			"oid": databaseID, "datname": r.session.Database(), "datdba": ownerID, "encoding": utf8, "datlocprovider": "c", "datallowconn": true,
			"datconnlimit": int64(-1), "dattablespace": defaultTablespace, "datcollate": "C", "datctype": "C",
		})
	case "pg_roles":
		add(cells{"oid": ownerID, "rolname": user, "rolinherit": true, "rolcanlogin": true, "rolconnlimit": int64(-1)})
	case "pg_user":
		add(cells{"usesysid": ownerID, "usename": user})
	case "pg_tablespace":
		add(cells{"oid": defaultTablespace, "spcname": "pg_default", "spcowner": ownerID})
	case "pg_am":
		add(cells{"oid": heapMethod, "amname": "heap", "amtype": "t"})
		add(cells{"oid": btreeMethod, "amname": "btree", "amtype": "i"})
	case "pg_settings":
		settings := r.session.Settings()
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			add(cells{"name": name, "setting": settings[name], "vartype": "string", "context": "user", "source": "session"})
		}
	case "pg_type":
		r.fillTypes(add)
	case "pg_proc":
		fillReceivers(add)
	default:
		if fill := objectRelations[relation]; fill != nil {
			for _, o := range r.catalog().all {
				fill(r, o, add)
			}
		}
	}
}

func (r *run) fillTypes(add func(cells)) {
	for _, oid := range slices.Sorted(maps.Keys(builtinTypes())) {
		given := cells{"typnamespace": systemSchemaID, "typowner": ownerID, "typisdefined": true, "typdelim": ",", "typtypmod": int64(-1)}
		for _, f := range systemRelations()[systemSchema+".pg_type"].fields {
			if text, listed := typeOf(oid).columns[f.name]; listed {
				given[f.name] = r.cast(text, unknownType, f.typ)
			}
		}
		add(given)
	}
}

// fillReceivers lists the functions that read binary values, by which some drivers tell the kinds of types apart.
func fillReceivers(add func(cells)) {
	names := map[string]bool{}
	for _, t := range builtinTypes() {
		names[t.columns["typreceive"]] = true
	}
	delete(names, "-")
	for _, name := range slices.Sorted(maps.Keys(names)) {
		add(cells{"oid": procedure(name).oid, "proname": name, "pronamespace": systemSchemaID, "proowner": ownerID, "prokind": "f", "proargtypes": []value{}})
	}
}

// isRequired reports whether a column is never NULL. A part of a longer key may be.
func (o *object) isRequired(c Column) bool { return c.Key && len(o.keys) == 1 }

func attribute(relation int64, number int, name value, c Column) cells {
	t := typeOf(c.Type).columns
	return cells{
		"attrelid": relation, "attname": name, "attnum": int64(number), "atttypid": int64(c.Type), "atttypmod": int64(c.Modifier),
		"attlen": int64(TypeSize(c.Type)), "attbyval": t["typbyval"] == "t", "attalign": t["typalign"], "attstorage": t["typstorage"],
		"attcollation": asInt(t["typcollation"]), "attstattarget": int64(-1), "attcacheoff": int64(-1), "attislocal": true,
	}
}

func class(oid int64, name value, kind string, method int64, columns int) cells {
	return cells{
		"oid": oid, "relname": name, "relnamespace": publicSchemaID, "relowner": ownerID, "relkind": kind, "relam": method,
		"relnatts": int64(columns), "reltuples": float64(-1), "relpersistence": "p", "relispopulated": true, "relreplident": "d",
	}
}

// objectRelations add the rows that each of Sluice's relations has in one of pg_catalog.
var objectRelations = map[string]func(r *run, o *object, add func(cells)){
	"pg_class": func(_ *run, o *object, add func(cells)) {
		if o.isView() {
			add(class(o.oid, o.name, "v", 0, len(o.Columns)))
			return
		}
		own := class(o.oid, o.name, "r", heapMethod, len(o.Columns))
		own["relhasindex"] = o.keys != nil
		if add(own); o.keys != nil {
			add(class(o.indexID(), o.keyName(), "i", btreeMethod, len(o.keys)))
		}
	},
	"pg_attribute": func(_ *run, o *object, add func(cells)) {
		for i, c := range o.Columns {
			own := attribute(o.oid, i+1, o.columnNames[i], c)
			own["attnotnull"] = o.isRequired(c)
			add(own)
		}
		for i, number := range o.keys {
			add(attribute(o.indexID(), i+1, nth(o.columnNames, number), nth(o.Columns, number)))
		}
	},
	"pg_description": func(_ *run, o *object, add func(cells)) {
		classID := systemRelations()[systemSchema+".pg_class"].oid
		for number, c := range slices.Concat([]Column{{Comment: o.Comment}}, o.Columns) {
			if c.Comment != "" {
				add(cells{"objoid": o.oid, "classoid": classID, "objsubid": int64(number), "description": c.Comment})
			}
		}
	},
	"pg_index": ifKeyed(func(_ *run, o *object) cells {
		count, zeros := int64(len(o.keys)), slices.Repeat([]value{int64(0)}, len(o.keys))
		return cells{
			"indexrelid": o.indexID(), "indrelid": o.oid, "indnatts": count, "indnkeyatts": count, "indkey": o.keys,
			"indcollation": zeros, "indclass": zeros, "indoption": zeros,
			"indisunique": true, "indisprimary": true, "indimmediate": true, "indisvalid": true, "indisready": true, "indislive": true,
		}
	}),
	"pg_constraint": ifKeyed(func(_ *run, o *object) cells {
		return cells{
			"oid": o.constraintID(), "conname": o.keyName(), "connamespace": publicSchemaID, "contype": "p", "conrelid": o.oid,
			"conindid": o.indexID(), "conkey": o.keys, "convalidated": true, "conislocal": true, "connoinherit": true,
		}
	}),
	"pg_indexes": ifKeyed(func(r *run, o *object) cells {
		return cells{"schemaname": Schema, "tablename": o.name, "indexname": o.keyName(), "indexdef": r.indexDefinition(o)}
	}),
	"pg_tables": func(r *run, o *object, add func(cells)) {
		if !o.isView() {
			add(cells{"schemaname": Schema, "tablename": o.name, "tableowner": r.session.User(), "hasindexes": o.keys != nil})
		}
	},
	"pg_views": func(r *run, o *object, add func(cells)) {
		if o.isView() {
			add(cells{"schemaname": Schema, "viewname": o.name, "viewowner": r.session.User(), "definition": o.Definition})
		}
	},
}

func ifKeyed(describe func(*run, *object) cells) func(*run, *object, func(cells)) {
	return func(r *run, o *object, add func(cells)) {
		if o.keys != nil {
			add(describe(r, o))
		}
	}
}

func yesOrNo(b bool) string {
	if b {
		return "YES"
	}
	return "NO"
}

// fillStandard adds the rows of a relation of information_schema.
func (r *run) fillStandard(relation string, add func(cells)) {
	database := r.session.Database()
	switch fill := standardRelations[relation]; {
	case relation == "information_schema_catalog_name":
		add(cells{"catalog_name": database})
	case relation == "schemata":
		for _, name := range slices.Sorted(maps.Keys(schemaIDs)) {
			add(cells{"catalog_name": database, "schema_name": name, "schema_owner": r.session.User()})
		}
	case fill != nil:
		for _, o := range r.catalog().all {
			common := cells{
				"table_catalog": database, "table_schema": Schema, "table_name": o.name, "udt_catalog": database, "udt_schema": systemSchema,
				"constraint_catalog": database, "constraint_schema": Schema, "constraint_name": o.keyName(),
			}
			fill(r, o, func(given cells) {
				maps.Copy(given, common)
				add(given)
			})
		}
	}
}

func fillKeyColumns(_ *run, o *object, add func(cells)) {
	for i, number := range o.keys {
		add(cells{"column_name": nth(o.columnNames, number), "ordinal_position": int64(i + 1)})
	}
}

var standardRelations = map[string]func(r *run, o *object, add func(cells)){
	"tables": func(_ *run, o *object, add func(cells)) {
		kind := "BASE TABLE"
		if o.isView() {
			kind = "VIEW"
		}
		add(cells{"table_type": kind, "is_insertable_into": yesOrNo(o.Writable), "is_typed": "NO"})
	},
	"views": func(_ *run, o *object, add func(cells)) {
		if o.isView() {
			add(cells{"view_definition": o.Definition, "check_option": "NONE", "is_updatable": "NO", "is_insertable_into": "NO"})
		}
	},
	"columns": func(_ *run, o *object, add func(cells)) {
		for i, c := range o.Columns {
			given := cells{
				"column_name": o.columnNames[i], "ordinal_position": int64(i + 1), "is_nullable": yesOrNo(!o.isRequired(c)),
				"data_type": typeOf(c.Type).sqlName, "udt_name": typeOf(c.Type).name,
				"is_self_referencing": "NO", "is_identity": "NO", "is_generated": "NEVER", "is_updatable": "NO",
			}
			maps.Copy(given, typeFacts(int64(c.Type), int64(c.Modifier)))
			add(given)
		}
	},
	"table_constraints": ifKeyed(func(*run, *object) cells {
		return cells{"constraint_type": "PRIMARY KEY", "is_deferrable": "NO", "initially_deferred": "NO", "enforced": "YES"}
	}),
	"key_column_usage":        fillKeyColumns,
	"constraint_column_usage": fillKeyColumns,
}
