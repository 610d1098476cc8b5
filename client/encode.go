package client

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Decimal is an exact number in plain notation, such as "12.50".
type Decimal string

const (
	timeLayout      = "15:04:05.000"
	timestampLayout = time.DateOnly + "T" + timeLayout
	// maxDepth is more than any SQL type nests, so only a value that holds itself gets there.
	maxDepth = 256
)

var null = &pb.Value{Kind: &pb.Value_Null{}}

func toValues(args []any) ([]*pb.Value, error) {
	values := make([]*pb.Value, len(args))
	for i, arg := range args {
		var err error
		if values[i], err = toValue(arg, nil, 0); err != nil {
			return nil, fmt.Errorf("sluice: argument %d: %w", i+1, err)
		}
	}
	return values, nil
}

// toValue converts a Go value. The SQL type that it is meant for is nil if that is not known.
func toValue(value any, t *pb.Type, depth int) (*pb.Value, error) {
	switch x := value.(type) {
	case nil:
		return null, nil
	case *pb.Value:
		return cmp.Or(x, null), nil
	case Decimal:
		return &pb.Value{Kind: &pb.Value_Decimal{Decimal: string(x)}}, nil
	case time.Time:
		return instantValue(x, t), nil
	case time.Duration:
		if x < 0 || x >= 24*time.Hour {
			return nil, fmt.Errorf("the duration %s is not a time of day", x)
		}
		return &pb.Value{Kind: &pb.Value_Time{Time: time.Time{}.Add(x).Format(timeLayout)}}, nil
	}
	if depth > maxDepth {
		return nil, errors.New("the value is nested too deeply, or holds itself")
	}
	v := reflect.ValueOf(value)
	if kind := v.Kind(); (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil() {
		return null, nil
	}
	if valuer, ok := value.(driver.Valuer); ok {
		inner, err := valuer.Value()
		if err != nil {
			return nil, err
		}
		return toValue(inner, t, depth+1)
	}
	return reflectedValue(v, t, depth+1)
}

func instantValue(instant time.Time, t *pb.Type) *pb.Value {
	switch t.GetKind() {
	case pb.TypeKind_TYPE_KIND_DATE:
		return &pb.Value{Kind: &pb.Value_Date{Date: formatInstant(time.DateOnly, instant)}}
	case pb.TypeKind_TYPE_KIND_BIGINT:
		return &pb.Value{Kind: &pb.Value_Integer{Integer: instant.UnixMilli()}}
	default:
		return &pb.Value{Kind: &pb.Value_Timestamp{Timestamp: formatInstant(timestampLayout, instant.UTC())}}
	}
}

// formatInstant adds the sign that ISO 8601 needs before a year past 9999.
func formatInstant(layout string, instant time.Time) string {
	if instant.Year() > 9999 {
		layout = "+" + layout
	}
	return instant.Format(layout)
}

func reflectedValue(v reflect.Value, t *pb.Type, depth int) (*pb.Value, error) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return toValue(v.Elem().Interface(), t, depth)
	case kind == reflect.Bool:
		return &pb.Value{Kind: &pb.Value_Boolean{Boolean: v.Bool()}}, nil
	case v.CanInt():
		return &pb.Value{Kind: &pb.Value_Integer{Integer: v.Int()}}, nil
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return &pb.Value{Kind: &pb.Value_Integer{Integer: int64(v.Uint())}}, nil
	case v.CanUint():
		return &pb.Value{Kind: &pb.Value_Decimal{Decimal: fmt.Sprint(v.Uint())}}, nil
	case v.CanFloat():
		return &pb.Value{Kind: &pb.Value_Double{Double: v.Float()}}, nil
	case kind == reflect.String && !utf8.ValidString(v.String()):
		return nil, errors.New("the string is not valid UTF-8")
	case kind == reflect.String:
		return &pb.Value{Kind: &pb.Value_String_{String_: v.String()}}, nil
	case isBytes(v.Type()):
		return &pb.Value{Kind: &pb.Value_Bytes{Bytes: bytes.Clone(v.Bytes())}}, nil
	case kind == reflect.Slice || kind == reflect.Array:
		return arrayValue(v, t, depth)
	case kind == reflect.Map:
		return mapValue(v, t, depth)
	case kind == reflect.Struct:
		members := &pb.ValueStruct{}
		for _, field := range fieldsOf(v.Type()).list {
			if err := addMember(members, field.name, v.FieldByIndex(field.index), t, depth); err != nil {
				return nil, err
			}
		}
		return &pb.Value{Kind: &pb.Value_Struct{Struct: members}}, nil
	default:
		return nil, fmt.Errorf("a %s has no SQL type", v.Type())
	}
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func arrayValue(v reflect.Value, t *pb.Type, depth int) (*pb.Value, error) {
	list := &pb.ValueList{Values: make([]*pb.Value, v.Len())}
	for i := range list.Values {
		var err error
		if list.Values[i], err = toValue(v.Index(i).Interface(), t.GetElement(), depth); err != nil {
			return nil, err
		}
	}
	return &pb.Value{Kind: &pb.Value_Array{Array: list}}, nil
}

// mapValue sorts the keys, so that equal maps give equal records.
func mapValue(v reflect.Value, t *pb.Type, depth int) (*pb.Value, error) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	if t.GetKind() == pb.TypeKind_TYPE_KIND_STRUCT {
		members := &pb.ValueStruct{}
		for _, key := range keys {
			if err := addMember(members, fmt.Sprint(key), v.MapIndex(key), t, depth); err != nil {
				return nil, err
			}
		}
		return &pb.Value{Kind: &pb.Value_Struct{Struct: members}}, nil
	}
	entries := &pb.ValueMap{}
	for _, key := range keys {
		k, keyErr := toValue(key.Interface(), t.GetKey(), depth)
		value, err := toValue(v.MapIndex(key).Interface(), t.GetElement(), depth)
		if err = cmp.Or(keyErr, err); err != nil {
			return nil, err
		}
		entries.Entries = append(entries.Entries, &pb.ValueMap_Entry{Key: k, Value: value})
	}
	return &pb.Value{Kind: &pb.Value_Map{Map: entries}}, nil
}

// addMember gives a member the name that it has in t, or else the one that SQL would give it.
func addMember(to *pb.ValueStruct, name string, v reflect.Value, t *pb.Type, depth int) error {
	field := &pb.Field{Name: strings.ToUpper(name)}
	if i := FindField(t.GetFields(), name); i >= 0 {
		field = t.Fields[i]
	}
	value, err := toValue(v.Interface(), field.Type, depth)
	to.Members = append(to.Members, &pb.ValueStruct_Member{Name: field.Name, Value: value})
	return err
}
