package jsonfmt

import (
	"strings"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// maxValues bounds the scalars that are found at one go.
const maxValues = 64

// object reads JSON objects into the members of a struct or the columns of a row.
type object struct {
	walker
	members []member
	byName  map[string]int
	values  []value
	// wanted says which members have a column. It is nil until the first object.
	wanted []bool
	// exact makes a field that is no member an error.
	exact bool
}

type member struct {
	name string
	node node
	// set is the visit in which a value was stored, plus 1 if its name matched exactly. So it needs no reset.
	set uint64
}

func newObject(fields []types.Field, encoding codec.Encoding, depth int) *object {
	o := &object{byName: map[string]int{}, values: make([]value, min(len(fields), maxValues))}
	o.walker = walker{learned: newContainer(nil, depth), want: o.membersNamed}
	for i, field := range fields {
		o.members = append(o.members, member{name: field.Name, node: newNode(field.Type, encoding.Member(i), depth+1)})
		o.byName[field.Name] = i
	}
	return o
}

// read takes the position of an opening brace.
func (o *object) read(data []byte, i int, columns []*vector.Vector, row int) (_ int, err error) {
	if o.wanted == nil {
		o.wanted = lists.Map(columns, func(v *vector.Vector) bool { return v != nil })
	}
	for from := o.begin(); ; {
		var s *step
		var taken int
		i, s, from, taken = follow(data, i, from, o.values)
		if err = o.storeValues(data, o.values[:taken], columns, row); err != nil || s != nil && s.role == roleEnd {
			return i, err
		}
		if i, s, from, err = o.resume(data, i, s, from); err == nil && s.role == roleTake {
			i, err = o.storeNamed(data, i, s.exact, s.folded, columns, row)
		}
		if err != nil || s.role == roleEnd {
			return i, err
		}
	}
}

// storeValues has short ways for the commonest values, and leaves the rest to storeNamed.
func (o *object) storeValues(data []byte, values []value, columns []*vector.Vector, row int) error {
	for i := range values {
		found := &values[i]
		c := max(found.exact, found.folded)
		m, v := &o.members[c], columns[c]
		switch first := m.set < o.visit && found.exact|found.folded < 0; {
		case first && found.form == formPlain && m.node.verbatim:
			v.SetText(row, data[found.start+1:found.end-1:found.end-1])
		case first && found.form == formEscaped && m.node.verbatim:
			v.SetText(row, unescape(data[found.start+1:found.end-1], v))
		case first && found.form == formNotASCII && m.node.verbatim && utf8.Valid(data[found.start:found.end]):
			v.SetText(row, unquote(data[found.start:found.end], v))
		case first && found.form == formInteger && m.node.takesAsItIs(found.integer):
			v.SetInt(row, found.integer)
		default:
			if _, err := o.storeNamed(data, int(found.start), found.exact, found.folded, columns, row); err != nil {
				return err
			}
			continue
		}
		if m.set = o.visit; found.exact >= 0 {
			m.set++
		}
	}
	return nil
}

// storeNamed reads a value into the members that a step names.
func (o *object) storeNamed(data []byte, i int, exact, folded int32, columns []*vector.Vector, row int) (end int, err error) {
	if folded >= 0 {
		end, err = o.store(data, i, &o.members[folded], o.visit, columns[folded], row)
	}
	if exact >= 0 && err == nil {
		end, err = o.store(data, i, &o.members[exact], o.visit+1, columns[exact], row)
	}
	return end, err
}

// store reads a value into a member that may have one already. The later wins, unless only the earlier matched exactly.
func (o *object) store(data []byte, i int, m *member, stamp uint64, v *vector.Vector, row int) (int, error) {
	if m.set > stamp {
		return skipValue(data, i, m.node.depth)
	}
	if m.set >= o.visit {
		v.Clear(row)
	}
	m.set = stamp
	i, err := m.node.read(data, i, v, row)
	if err != nil {
		err = codec.InField(m.name, err)
	}
	return i, err
}

func (o *object) hasMember(name string) bool {
	_, ok := o.byName[name]
	if !ok {
		_, ok = o.byName[strings.ToUpper(name)]
	}
	return ok
}

// membersNamed returns the wanted member of a name and the other one of its upper case, or -1 for each.
func (o *object) membersNamed(name string) (exact, folded int32, err error) {
	if o.exact && !o.hasMember(name) {
		return -1, -1, codec.UndeclaredKeyField(name)
	}
	if exact, folded = o.wantedMember(name), o.wantedMember(strings.ToUpper(name)); folded == exact {
		folded = -1
	}
	return exact, folded, nil
}

func (o *object) wantedMember(name string) int32 {
	if c, ok := o.byName[name]; ok && o.wanted[c] {
		return int32(c)
	}
	return -1
}
