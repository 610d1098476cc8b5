package scalar

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
	"github.com/sluice-sql/sluice/internal/format/jsonfmt"
)

func jsonFunctions() []fn.Function {
	return []fn.Function{
		entry("EXTRACTJSONFIELD", "The value at a path, or NULL if there is none. A path is `$` and then steps such as `.name`, `[0]`, `[\"any key\"]` or `['any key']`. "+
			"A string comes without its quotes, and anything else as JSON. With `[*]` or `.*` in the path, the result is a JSON array of all that it finds.",
			perSite("(json STRING, path STRING) STRING", extractJSONField)),
		entry("IS_JSON_STRING", "Whether the text is one well-formed JSON value. NULL is not.",
			withScratch("(text STRING) BOOLEAN", (*jsonReader).isValid).WithNulls()),
		entry("JSON_ARRAY_CONTAINS", "Whether a JSON array has an element that equals the value and is of its kind: integer, fraction, string, "+
			"boolean or null. Text that is not a JSON array gives false.",
			withScratch("(json STRING, value T) BOOLEAN", (*jsonReader).contains).WithNulls()),
		entry("JSON_ARRAY_LENGTH", "The number of elements of a JSON array. Other JSON gives NULL.", withScratch("(json STRING) INT", (*jsonReader).length)),
		entry("JSON_ITEMS", "The elements of a JSON array, each as JSON. Other JSON gives NULL.",
			withScratch("(json STRING) ARRAY<STRING>", (*jsonReader).items)),
		entry("JSON_KEYS", "The keys of a JSON object, in the order of the text. Other JSON gives NULL.",
			withScratch("(json STRING) ARRAY<STRING>", (*jsonReader).keys)),
		entry("JSON_RECORDS", "The members of a JSON object. Strings come without their quotes, and other values as JSON. Other JSON gives NULL.",
			withScratch("(json STRING) MAP<STRING, STRING>", (*jsonReader).records)),
		entry("JSON_CONCAT", "Merges JSON objects, where the last value of a key wins. If any argument is not an object, "+
			"it joins them as arrays, and what is not an array counts as one element.",
			perSite("(first STRING, rest STRING...) STRING", concatJSON)),
		entry("TO_JSON_STRING", "The value as JSON, with keys in order, BYTES in base64, and dates and times as CAST writes them. NULL gives null as text.",
			fn.SigAt("(value T) STRING", func(s *fn.Site) (fn.Kernel, error) {
				write := jsonWriterFor(s.Args[0].Type)
				return fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) { return write(dst, c.Args[0], row), nil }), nil
			}).WithNulls()),
	}
}

// jsonReader walks JSON text without building a tree. It checks the whole of the first
// value, and ignores what follows that.
type jsonReader struct {
	d, inner  jx.Decoder
	text      []byte
	unescaped []byte
	builder   mapBuilder
}

// open starts on a text. It gives ErrNull if the text is blank, or well-formed but not of the wanted type.
func (r *jsonReader) open(text []byte, want jx.Type) error {
	r.text = text
	r.d.ResetBytes(text)
	switch found := r.d.Next(); {
	case found == jx.Invalid && len(sqlvalue.Trim(text)) == 0:
		return fn.ErrNull
	case found == want || want == anyJSON:
		return nil
	}
	if err := r.d.Skip(); err != nil {
		return r.malformed(err)
	}
	return fn.ErrNull
}

const anyJSON = jx.Invalid

func (r *jsonReader) malformed(err error) error {
	if err == nil {
		return nil
	}
	// The decoder's error grows with the nesting.
	return fmt.Errorf("%.64q is not JSON: %.200s", string(r.text), err)
}

// raw returns the text of the next value.
func (r *jsonReader) raw() ([]byte, error) {
	r.d.Next() // passes over white space
	return r.d.Raw()
}

// eachElement passes the text of each element of an array.
func (r *jsonReader) eachElement(text []byte, visit func(element []byte)) error {
	if err := r.open(text, jx.Array); err != nil {
		return err
	}
	return r.malformed(r.d.Arr(func(*jx.Decoder) error {
		element, err := r.raw()
		if err == nil {
			visit(element)
		}
		return err
	}))
}

// eachMember passes the key and the text of each member of an object. Both last as long as the text.
func (r *jsonReader) eachMember(text []byte, visit func(key, value []byte)) error {
	if err := r.open(text, jx.Object); err != nil {
		return err
	}
	return r.malformed(r.d.ObjBytes(func(_ *jx.Decoder, key []byte) error {
		value, err := r.raw()
		if err == nil {
			visit(key, value)
		}
		return err
	}))
}

// unquote returns the content of a well-formed string, which lasts until the next call.
func (r *jsonReader) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	r.inner.ResetBytes(quoted)
	r.unescaped, _ = r.inner.StrAppend(r.unescaped[:0])
	return r.unescaped
}

// compact appends well-formed JSON without white space or needless escapes.
func (r *jsonReader) compact(dst, json []byte) []byte {
	for at := 0; at < len(json); at++ {
		switch b := json[at]; {
		case b == '"':
			start, escaped := at, false
			for at++; json[at] != '"'; at++ {
				if json[at] == '\\' {
					at, escaped = at+1, true
				}
			}
			if escaped {
				dst = jsonfmt.AppendString(dst, r.unquote(json[start:at+1]))
			} else {
				dst = append(dst, json[start:at+1]...)
			}
		case b > ' ':
			dst = append(dst, b)
		}
	}
	return dst
}

func (r *jsonReader) setJSON(out *vector.Vector, row int, json []byte) {
	out.SetText(row, out.Arena.Keep(r.compact(out.Arena.Tail(len(json)), json)))
}

// setContent is setJSON, but for a string it sets what is between the quotes.
func (r *jsonReader) setContent(out *vector.Vector, row int, json []byte) {
	switch json[0] {
	case '"':
		out.CopyText(row, r.unquote(json))
	case '{', '[':
		r.setJSON(out, row, json)
	default:
		out.CopyText(row, json)
	}
}

func (r *jsonReader) isValid(c *fn.Call, row int) error {
	valid := !c.Args[0].IsNull(row)
	if valid {
		r.d.ResetBytes(c.Args[0].Texts[row])
		valid = r.d.Validate() == nil
	}
	c.Out.SetBool(row, valid)
	return nil
}

func (r *jsonReader) contains(c *fn.Call, row int) error {
	found := false
	wellFormed := !c.Args[0].IsNull(row) &&
		r.eachElement(c.Args[0].Texts[row], func(element []byte) { found = found || r.spells(element, c.Args[1], row) }) == nil
	c.Out.SetBool(row, found && wellFormed)
	return nil
}

// spells reports whether a JSON value is of the same kind as a SQL value, and equal to it.
func (r *jsonReader) spells(json []byte, v *vector.Vector, row int) bool {
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return json[0] == 'n'
	case kind == types.KindBoolean:
		return json[0] == "ft"[v.Ints[row]]
	case kind == types.KindString:
		return json[0] == '"' && bytes.Equal(r.unquote(json), v.Texts[row])
	case !v.Type.IsNumber() || json[0] != '-' && json[0]-'0' > 9:
		return false
	case bytes.ContainsAny(json, ".eE") != (kind == types.KindDouble || kind == types.KindDecimal):
		return false
	case kind == types.KindDouble:
		f, err := strconv.ParseFloat(string(json), 64)
		return err == nil && f == v.Floats[row]
	default:
		n, err := decimal.Parse(json)
		return err == nil && n.Cmp(decimal.At(v, row)) == 0
	}
}

func (r *jsonReader) length(c *fn.Call, row int) error {
	var n int64
	err := r.eachElement(c.Args[0].Texts[row], func([]byte) { n++ })
	c.Out.SetInt(row, n)
	return err
}

func (r *jsonReader) items(c *fn.Call, row int) error {
	items := newList(c.Out, row)
	if err := r.eachElement(c.Args[0].Texts[row], func(element []byte) { r.setJSON(c.Out.Children[0], items.add(), element) }); err != nil {
		return err
	}
	return items.finish()
}

func (r *jsonReader) keys(c *fn.Call, row int) error {
	r.builder.start(c.Out, row)
	if err := r.eachMember(c.Args[0].Texts[row], func(key, _ []byte) { r.builder.putText(key) }); err != nil {
		return err
	}
	return r.builder.finish()
}

func (r *jsonReader) records(c *fn.Call, row int) error {
	b := &r.builder
	b.start(c.Out, row)
	if err := r.eachMember(c.Args[0].Texts[row], func(key, value []byte) { r.setContent(b.values(), b.putText(key), value) }); err != nil {
		return err
	}
	return b.finish()
}

func concatJSON() fn.Kernel {
	var r jsonReader
	members := vector.New(types.Map(types.String, types.String))
	return fn.AppendRows(func(dst []byte, c *fn.Call, row int) ([]byte, error) {
		for _, arg := range c.Args {
			if text := sqlvalue.Trim(arg.Texts[row]); len(text) == 0 || text[0] != '{' {
				return r.joinArrays(dst, c, row)
			}
		}
		members.Reset(1)
		b := &r.builder
		b.start(members, 0)
		for _, arg := range c.Args {
			if err := r.eachMember(arg.Texts[row], func(key, value []byte) { b.values().SetText(b.putText(key), value) }); err != nil {
				return nil, err
			}
		}
		dst = append(dst, '{')
		for at := b.first; at < b.end; at++ {
			dst = append(jsonfmt.AppendString(dst, members.Children[0].Texts[at]), ':')
			dst = append(r.compact(dst, b.values().Texts[at]), ',')
		}
		return closeJSON(dst, '}'), nil
	})
}

func (r *jsonReader) joinArrays(dst []byte, c *fn.Call, row int) ([]byte, error) {
	dst = append(dst, '[')
	for _, arg := range c.Args {
		if err := r.open(arg.Texts[row], anyJSON); err != nil {
			return nil, err
		}
		json, err := r.raw()
		switch {
		case err != nil:
			return nil, r.malformed(err)
		case len(dst) > limits.GeneratedBytes:
			return nil, fn.ErrTooLong
		case len(c.Args) == 1:
			return r.compact(dst[:0], json), nil
		case json[0] == '[':
			json = sqlvalue.Trim(json[1 : len(json)-1])
		}
		if len(json) > 0 {
			dst = append(r.compact(dst, json), ',')
		}
	}
	return closeJSON(dst, ']'), nil
}
