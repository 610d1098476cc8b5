package client

import (
	"cmp"
	"database/sql"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var (
	timeType    = reflect.TypeFor[time.Time]()
	scannerType = reflect.TypeFor[sql.Scanner]()
)

// natural returns a value in the form that Row.Values documents.
func natural(value *pb.Value) any {
	switch x := value.GetKind().(type) {
	case *pb.Value_Boolean:
		return x.Boolean
	case *pb.Value_Integer:
		return x.Integer
	case *pb.Value_Double:
		return x.Double
	case *pb.Value_Decimal:
		return Decimal(x.Decimal)
	case *pb.Value_String_:
		return x.String_
	case *pb.Value_Bytes:
		return x.Bytes
	case *pb.Value_Date:
		return parseInstant(time.DateOnly, x.Date)
	case *pb.Value_Timestamp:
		return parseInstant(timestampLayout, x.Timestamp)
	case *pb.Value_Time:
		return parseInstant(timestampLayout, "1970-01-01T"+x.Time).Sub(time.Unix(0, 0))
	case *pb.Value_Array:
		elements := make([]any, len(x.Array.GetValues()))
		for i, element := range x.Array.GetValues() {
			elements[i] = natural(element)
		}
		return elements
	case *pb.Value_Map:
		entries := make(map[string]any, len(x.Map.GetEntries()))
		for _, entry := range x.Map.GetEntries() {
			entries[fmt.Sprint(natural(entry.GetKey()))] = natural(entry.GetValue())
		}
		return entries
	case *pb.Value_Struct:
		members := make(map[string]any, len(x.Struct.GetMembers()))
		for _, member := range x.Struct.GetMembers() {
			members[member.GetName()] = natural(member.GetValue())
		}
		return members
	default:
		return nil
	}
}

// parseInstant reads what the server wrote. The year is read apart, as time.Parse takes only 0 to 9999.
func parseInstant(layout, text string) time.Time {
	split := max(0, len(text)-len(layout)+len("2006"))
	year, _ := strconv.Atoi(text[:split])
	const leapYear = 2000
	t, _ := time.Parse(layout, strconv.Itoa(leapYear)+text[split:])
	return t.AddDate(year-leapYear, 0, 0)
}

// assign stores a value in target, which is addressable.
func assign(target reflect.Value, value *pb.Value) error {
	if scanner, ok := target.Addr().Interface().(sql.Scanner); ok {
		plain := natural(value)
		if decimal, ok := plain.(Decimal); ok {
			plain = string(decimal)
		}
		return scanner.Scan(plain)
	}
	if _, isNull := value.GetKind().(*pb.Value_Null); isNull || value.GetKind() == nil {
		target.SetZero()
		return nil
	}
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return assign(target.Elem(), value)
	case kind == reflect.Slice && value.GetArray() != nil:
		return assignArray(target, value.GetArray().GetValues())
	case kind == reflect.Map && value.GetMap() != nil:
		return assignMap(target, value.GetMap().GetEntries())
	case kind == reflect.Map && value.GetStruct() != nil:
		var entries []*pb.ValueMap_Entry
		for _, member := range value.GetStruct().GetMembers() {
			entries = append(entries, &pb.ValueMap_Entry{Key: &pb.Value{Kind: &pb.Value_String_{String_: member.GetName()}}, Value: member.GetValue()})
		}
		return assignMap(target, entries)
	case value.GetStruct() != nil && isRecord(target.Type()):
		return assignStruct(target, value.GetStruct().GetMembers())
	case assignScalar(target, value):
		return nil
	}
	plain := reflect.ValueOf(natural(value))
	if !plain.Type().AssignableTo(target.Type()) {
		return fmt.Errorf("the %s %.64s does not fit a Go %s", kindName(value), fmt.Sprint(plain), target.Type())
	}
	target.Set(plain)
	return nil
}

func kindName(value *pb.Value) string {
	message := value.ProtoReflect()
	return strings.ToUpper(string(message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name()))
}

// assignScalar stores a value in a Go type of the matching kind, and reports whether it fits.
func assignScalar(target reflect.Value, value *pb.Value) bool {
	switch x := value.GetKind().(type) {
	case *pb.Value_Boolean:
		if target.Kind() == reflect.Bool {
			target.SetBool(x.Boolean)
			return true
		}
	case *pb.Value_Integer:
		return assignInteger(target, x.Integer)
	case *pb.Value_Double:
		return assignFloat(target, x.Double)
	case *pb.Value_Decimal:
		if target.CanFloat() {
			f, err := strconv.ParseFloat(x.Decimal, 64)
			return err == nil && assignFloat(target, f)
		}
		return assignText(target, x.Decimal)
	case *pb.Value_Bytes:
		if isBytes(target.Type()) {
			target.SetBytes(x.Bytes)
			return true
		}
	case *pb.Value_String_, *pb.Value_Date, *pb.Value_Time, *pb.Value_Timestamp:
		return assignText(target, cmp.Or(value.GetString_(), value.GetDate(), value.GetTime(), value.GetTimestamp()))
	}
	return false
}

func assignInteger(target reflect.Value, n int64) bool {
	switch {
	case target.CanInt() && !target.OverflowInt(n):
		target.SetInt(n)
	case target.CanUint() && n >= 0 && !target.OverflowUint(uint64(n)):
		target.SetUint(uint64(n))
	case target.Type() == timeType:
		target.Set(reflect.ValueOf(time.UnixMilli(n).UTC()))
	default:
		return assignFloat(target, float64(n))
	}
	return true
}

func assignFloat(target reflect.Value, f float64) bool {
	fits := target.CanFloat() && !target.OverflowFloat(f)
	if fits {
		target.SetFloat(f)
	}
	return fits
}

func assignText(target reflect.Value, text string) bool {
	fits := target.Kind() == reflect.String
	if fits {
		target.SetString(text)
	}
	return fits
}

func assignArray(target reflect.Value, elements []*pb.Value) error {
	target.Set(reflect.MakeSlice(target.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := assign(target.Index(i), element); err != nil {
			return fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return nil
}

func assignMap(target reflect.Value, entries []*pb.ValueMap_Entry) error {
	target.Set(reflect.MakeMapWithSize(target.Type(), len(entries)))
	for _, entry := range entries {
		key, value := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		if err := cmp.Or(assign(key, entry.GetKey()), assign(value, entry.GetValue())); err != nil {
			return err
		}
		if !key.Comparable() {
			return fmt.Errorf("a %s cannot be the key of a Go map", kindName(entry.GetKey()))
		}
		target.SetMapIndex(key, value)
	}
	return nil
}

func assignStruct(target reflect.Value, members []*pb.ValueStruct_Member) error {
	fields := fieldsOf(target.Type())
	for _, member := range members {
		field, err := fields.find(member.GetName())
		if err != nil {
			return err
		}
		if err := assign(target.FieldByIndex(field.index), member.GetValue()); err != nil {
			return fmt.Errorf("field %s: %w", member.GetName(), err)
		}
	}
	return nil
}
