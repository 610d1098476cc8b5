package catalog

import (
	"cmp"
	_ "embed"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"
)

// The types that pgtype has no name for.
const (
	unknownType       = pgtype.UnknownOID
	int2VectorType    = 22
	oidVectorType     = 30
	procedureRefType  = 24
	relationRefType   = 2205
	typeRefType       = 2206
	schemaRefType     = 4089
	roleRefType       = 4096
	numericHeaderSize = 4
)

// typeList is PostgreSQL's built-in types, as scripts/postgres-catalog writes them.
//
//go:embed types.csv
var typeList string

type builtinType struct {
	oid, element, array uint32
	name, sqlName       string
	// category is typcategory: A for arrays, B for booleans, N for numbers and S for strings.
	category string
	// columns are those of pg_type that the list has.
	columns map[string]string
}

var builtinTypes = sync.OnceValue(func() map[uint32]builtinType {
	lines, _ := csv.NewReader(strings.NewReader(typeList)).ReadAll() // Any test of this package would show a bad list.
	all := map[uint32]builtinType{}
	for _, line := range lines[1:] {
		columns := map[string]string{}
		for i, name := range lines[0] {
			columns[name] = line[i]
		}
		t := builtinType{
			oid: parseOID(columns["oid"]), element: parseOID(columns["typelem"]), array: parseOID(columns["typarray"]),
			name: columns["typname"], sqlName: columns["sqlname"], category: columns["typcategory"], columns: columns,
		}
		all[t.oid] = t
	}
	return all
})

func parseOID(text string) uint32 {
	n, _ := strconv.ParseUint(text, 10, 32)
	return uint32(n)
}

func typeOf(oid uint32) builtinType { return builtinTypes()[oid] }

var typeAliases = map[string]string{"int": "int4", "decimal": "numeric", "float": "float8"}

// typeNamed returns 0 if there is no such type.
func typeNamed(name string) uint32 {
	if element, isArray := strings.CutSuffix(name, "[]"); isArray {
		return typeOf(typeNamed(strings.TrimRight(element, "[]"))).array
	}
	for oid, t := range builtinTypes() {
		if t.name == name || t.sqlName == name || t.name == typeAliases[name] {
			return oid
		}
	}
	return 0
}

func isArray(typ uint32) bool { return typeOf(typ).category == "A" || typ == anyArrayType }

const anyArrayType = 2277

// isVector reports whether a type is one of the arrays that count from 0 and are written with spaces.
func isVector(typ uint32) bool { return typ == int2VectorType || typ == oidVectorType }

func isFraction(typ uint32) bool {
	return typ == pgtype.Float4OID || typ == pgtype.Float8OID || typ == pgtype.NumericOID
}

func isReference(typ uint32) bool { return strings.HasPrefix(typeOf(typ).name, "reg") }

// ArrayType returns the type of the arrays of a type, or text[] if there is none.
func ArrayType(typ uint32) uint32 {
	if array := typeOf(typ).array; array != 0 {
		return array
	}
	return pgtype.TextArrayOID
}

func elementOf(typ uint32) uint32 { return cmp.Or(ElementType(typ), unknownType) }

// commonType is the type to which values that are compared or listed together convert.
func commonType(all ...uint32) uint32 {
	common := uint32(unknownType)
	for _, t := range all {
		switch numbers := typeOf(t).category == "N" && typeOf(common).category == "N"; {
		case common == unknownType, numbers && isFraction(t), common == pgtype.QCharOID && t != unknownType:
			common = t
		case numbers && !isFraction(common) && t != common && !isReference(common):
			common = pgtype.Int8OID
		}
	}
	return common
}

// resultType is the type that a client is told of. Those without a binary form that drivers know go as text.
func resultType(typ uint32) uint32 {
	if _, known := pgtype.NewMap().TypeForOID(typ); !known || typ == unknownType || typ == pgtype.RecordOID || typ == pgtype.ACLItemArrayOID {
		return pgtype.TextOID
	}
	return typ
}

// NumericModifier packs a precision and a scale as PostgreSQL does.
func NumericModifier(precision, scale int32) int32 {
	return (precision<<16 | scale) + numericHeaderSize
}

func unpackNumeric(modifier int64) (precision, scale int64) {
	return (modifier - numericHeaderSize) >> 16, (modifier - numericHeaderSize) & 0xFFFF
}

// TypeSize returns the bytes of each value of a type, or -1 if they vary.
func TypeSize(typ uint32) int16 {
	size, _ := strconv.Atoi(typeOf(typ).columns["typlen"])
	return int16(size)
}

func formatType(typ uint32, modifier int64) string {
	t, known := builtinTypes()[typ]
	switch {
	case !known:
		return "???"
	case typ == pgtype.NumericOID && modifier >= numericHeaderSize:
		precision, scale := unpackNumeric(modifier)
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	}
	return t.sqlName
}

// ElementType returns the type of an array's elements, and 0 for any other type.
func ElementType(typ uint32) uint32 {
	if t := typeOf(typ); t.category == "A" {
		return t.element
	}
	return 0
}
