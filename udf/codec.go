package udf

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Decimal is a DECIMAL as text, such as "-12.50". A result is rounded to the declared scale.
type Decimal string

// Date is a DATE, in days since 1970.
type Date int32

var order = binary.LittleEndian

// What a value can lack. A row with several arguments can have both bits.
const (
	null       = 1
	nullInside = 2
)

// reader is the rest of a request.
type reader []byte

func (r *reader) take(n int) []byte {
	b := (*r)[:n]
	*r = (*r)[n:]
	return b
}

// sizes reads n lengths or counts, and adds them up.
func (r *reader) sizes(n int) (sizes []byte, total int) {
	sizes = r.take(4 * n)
	for i := range n {
		total += sizeAt(sizes, i)
	}
	return sizes, total
}

func sizeAt(sizes []byte, i int) int { return int(order.Uint32(sizes[4*i:])) }

// codec moves a column between the interface's bytes and a slice of one Go type.
type codec struct {
	sqlType string
	// read fills a slice of zero values, and returns what each lacks.
	read func(r *reader, values reflect.Value) (missing []byte)
	// write appends the values, with NULL for each whose byte of missing is not 0.
	write func(dst []byte, values reflect.Value, missing []byte) []byte
}

// codecOf panics for a type that SQL does not have. Sluice then refuses the module with that message.
func codecOf(t reflect.Type) codec {
	switch t {
	case reflect.TypeFor[Decimal]():
		return texts[string]("DECIMAL")
	case reflect.TypeFor[Date]():
		return converted("DATE", func(n int64) Date { return Date(n) }, func(d Date) int64 { return int64(d) })
	case reflect.TypeFor[time.Duration]():
		return converted("TIME", func(n int64) time.Duration { return time.Duration(n) * time.Millisecond }, time.Duration.Milliseconds)
	case reflect.TypeFor[time.Time]():
		return converted("TIMESTAMP", func(n int64) time.Time { return time.UnixMilli(n).UTC() }, time.Time.UnixMilli)
	}
	switch t.Kind() {
	case reflect.Bool:
		return converted("BOOLEAN", func(n int64) bool { return n != 0 }, bit)
	case reflect.Int32:
		return converted("INTEGER", func(n int64) int32 { return int32(n) }, func(n int32) int64 { return int64(n) })
	case reflect.Int, reflect.Int64:
		return words("BIGINT")
	case reflect.Float64:
		return words("DOUBLE")
	case reflect.String:
		return texts[string]("STRING")
	case reflect.Pointer:
		return nullable(t.Elem())
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return texts[[]byte]("BYTES")
		}
		return arrays(t.Elem())
	case reflect.Map:
		return maps(t)
	case reflect.Struct:
		return structs(t)
	default:
		panic("udf: SQL has no type for " + t.String())
	}
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// as views a slice as one of its elements' underlying type.
func as[T any](values reflect.Value) []T {
	return unsafe.Slice((*T)(values.UnsafePointer()), values.Len())
}

func newSlice(t reflect.Type, n int) reflect.Value {
	return reflect.MakeSlice(reflect.SliceOf(t), n, n)
}

// scratch is a slice that a codec uses again for each column, so the function must get no pointer into it.
// An aggregate is called for each row, and making a slice by reflection costs more than the rest of a call.
type scratch struct{ slice reflect.Value }

func scratchOf(t reflect.Type) scratch { return scratch{reflect.New(reflect.SliceOf(t)).Elem()} }

// reset makes it n zero values, and returns them.
func (s scratch) reset(n int) reflect.Value {
	s.slice.Clear()
	if s.slice.Len() != n {
		s.slice.SetLen(0)
		s.slice.Grow(n)
		s.slice.SetLen(n)
	}
	return s.slice
}

// words is for the types whose bytes in WebAssembly's memory are those of the interface.
func words(sqlType string) codec {
	bytesOf := func(values reflect.Value) []byte {
		return unsafe.Slice((*byte)(values.UnsafePointer()), 8*values.Len())
	}
	return codec{sqlType, func(r *reader, values reflect.Value) []byte {
		missing := r.take(values.Len())
		copy(bytesOf(values), r.take(8*len(missing)))
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		return append(append(dst, missing...), bytesOf(values)...)
	}}
}

func converted[T any](sqlType string, from func(int64) T, to func(T) int64) codec {
	return codec{sqlType, func(r *reader, values reflect.Value) []byte {
		missing, typed := r.take(values.Len()), as[T](values)
		for i := range typed {
			typed[i] = from(int64(order.Uint64(r.take(8))))
		}
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		dst = append(dst, missing...)
		for _, value := range as[T](values) {
			dst = order.AppendUint64(dst, uint64(to(value)))
		}
		return dst
	}}
}

func texts[T string | []byte](sqlType string) codec {
	return codec{sqlType, func(r *reader, values reflect.Value) []byte {
		missing, typed := r.take(values.Len()), as[T](values)
		lengths := r.take(4 * len(typed))
		for i := range typed {
			// The request's memory is used again, so the value must be a copy.
			typed[i] = T(string(r.take(sizeAt(lengths, i))))
		}
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		dst = append(dst, missing...)
		for _, value := range as[T](values) {
			dst = order.AppendUint32(dst, uint32(len(value)))
		}
		for _, value := range as[T](values) {
			dst = append(dst, value...)
		}
		return dst
	}}
}

func nullable(t reflect.Type) codec {
	inner, written := codecOf(t), scratchOf(t)
	return codec{inner.sqlType, func(r *reader, values reflect.Value) []byte {
		targets := newSlice(t, values.Len())
		missing := inner.read(r, targets)
		for i := range missing {
			if missing[i]&null != 0 {
				missing[i] = 0
			} else {
				values.Index(i).Set(targets.Index(i).Addr())
			}
		}
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		targets, missing := written.reset(values.Len()), slices.Clone(missing)
		for i := range missing {
			if pointer := values.Index(i); pointer.IsNil() {
				missing[i] = null
			} else {
				targets.Index(i).Set(pointer.Elem())
			}
		}
		return inner.write(dst, targets, missing)
	}}
}

// inherit marks a value if it is there but one of its parts is not.
func inherit(value *byte, parts []byte) {
	if *value == 0 && slices.ContainsFunc(parts, func(part byte) bool { return part != 0 }) {
		*value = nullInside
	}
}

// appendCounts writes the start of a column of slices or maps, and returns how many elements they have.
func appendCounts(dst []byte, values reflect.Value, missing []byte) (_ []byte, total int) {
	dst = append(dst, missing...)
	for i := range missing {
		count := values.Index(i).Len()
		dst, total = order.AppendUint32(dst, uint32(count)), total+count
	}
	return dst, total
}

func arrays(t reflect.Type) codec {
	inner := codecOf(t)
	return codec{"ARRAY<" + inner.sqlType + ">", func(r *reader, values reflect.Value) []byte {
		missing := r.take(values.Len())
		counts, total := r.sizes(len(missing))
		elements := newSlice(t, total)
		lacking, start := inner.read(r, elements), 0
		for i := range missing {
			end := start + sizeAt(counts, i)
			values.Index(i).Set(elements.Slice3(start, end, end))
			inherit(&missing[i], lacking[start:end])
			start = end
		}
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		dst, total := appendCounts(dst, values, missing)
		elements, start := newSlice(t, total), 0
		for i := range missing {
			start += reflect.Copy(elements.Slice(start, total), values.Index(i))
		}
		return inner.write(dst, elements, make([]byte, total))
	}}
}

func maps(t reflect.Type) codec {
	key, value := codecOf(t.Key()), codecOf(t.Elem())
	return codec{"MAP<" + key.sqlType + ", " + value.sqlType + ">", func(r *reader, values reflect.Value) []byte {
		missing := r.take(values.Len())
		counts, total := r.sizes(len(missing))
		keys, elements := newSlice(t.Key(), total), newSlice(t.Elem(), total)
		lackingKeys, lackingElements, start := key.read(r, keys), value.read(r, elements), 0
		for i := range missing {
			end, entries := start+sizeAt(counts, i), reflect.MakeMap(t)
			inherit(&missing[i], lackingKeys[start:end])
			inherit(&missing[i], lackingElements[start:end])
			for ; start < end; start++ {
				entries.SetMapIndex(keys.Index(start), elements.Index(start))
			}
			values.Index(i).Set(entries)
		}
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		dst, total := appendCounts(dst, values, missing)
		keys, elements, next := newSlice(t.Key(), total), newSlice(t.Elem(), total), 0
		for i := range missing {
			for _, k := range sortedKeys(values.Index(i)) {
				keys.Index(next).Set(k)
				elements.Index(next).Set(values.Index(i).MapIndex(k))
				next++
			}
		}
		none := make([]byte, total)
		return value.write(key.write(dst, keys, none), elements, none)
	}}
}

// sortedKeys gives equal maps with the usual kinds of key the same bytes, which Go's random order would not.
func sortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		if a.CanInt() {
			return cmp.Compare(a.Int(), b.Int())
		}
		return strings.Compare(a.String(), b.String())
	})
	return keys
}

func structs(t reflect.Type) codec {
	members, names, columns := make([]codec, t.NumField()), make([]string, t.NumField()), make([]scratch, t.NumField())
	for m := range members {
		field := t.Field(m)
		if !field.IsExported() {
			panic("udf: the field " + field.Name + " of " + t.String() + " must be exported")
		}
		members[m], columns[m] = codecOf(field.Type), scratchOf(field.Type)
		names[m] = members[m].sqlType
	}
	return codec{"STRUCT<" + strings.Join(names, ", ") + ">", func(r *reader, values reflect.Value) []byte {
		missing := r.take(values.Len())
		for m, member := range members {
			column := columns[m].reset(len(missing))
			lacking := member.read(r, column)
			for i := range missing {
				values.Index(i).Field(m).Set(column.Index(i))
				inherit(&missing[i], lacking[i:i+1])
			}
		}
		return missing
	}, func(dst []byte, values reflect.Value, missing []byte) []byte {
		dst = append(dst, missing...)
		for m, member := range members {
			column := columns[m].reset(len(missing))
			for i := range missing {
				column.Index(i).Set(values.Index(i).Field(m))
			}
			dst = member.write(dst, column, missing)
		}
		return dst
	}}
}
