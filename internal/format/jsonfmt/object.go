package jsonfmt

import (
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
)

// maxValues bounds the scalars that are found at one go.
const maxValues = 64

// object reads JSON objects into the members of a struct or the columns of a row.
type object struct {
	members []member
	byName  map[string]int
	// learned has the object's own steps. innerSteps counts those inside the values that it skips.
	learned    *container
	innerSteps int
	spare      step // stands in for a step that is not remembered
	values     []value
	name       []byte
	// visit counts the objects read, in twos, so that members need no reset between them.
	visit uint64
	// exact makes a field that is no member an error.
	exact bool
}

type member struct {
	name string
	node node
	// set is the visit in which a value was stored, plus 1 if its name matched exactly.
	set uint64
}

func newObject(fields []types.Field, encoding codec.Encoding, depth int) *object {
	o := &object{byName: map[string]int{}, learned: newContainer(nil, depth), values: make([]value, min(len(fields), maxValues))}
	for i, field := range fields {
		o.members = append(o.members, member{name: field.Name, node: newNode(field.Type, encoding.Member(i), depth+1)})
		o.byName[field.Name] = i
	}
	return o
}

// read takes the position of an opening brace.
func (o *object) read(data []byte, i int, columns []*vector.Vector, row int) (_ int, err error) {
	o.visit += 2
	for from := &o.learned.start; err == nil; {
		var s *step
		var taken int
		if i, s, from, taken = follow(data, i, from, o.values); taken > 0 {
			err = o.storeValues(data, o.values[:taken], columns, row)
		}
		if s == nil && err == nil {
			s, i, err = o.learn(data, i, from, columns)
		}
		if err != nil || s.role == roleEnd {
			break
		}
		switch from = s.to; {
		case s.role == roleLeave:
		case s.role == roleTake:
			i, err = o.storeNamed(data, i, s.exact, s.folded, columns, row)
		case at(data, i)|0x20 == '{' && o.enterUnwanted(from) != nil: // or [
			from = from.inside
		default:
			i, err = skipValue(data, i, from.container.depth+1)
		}
	}
	return i, err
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

func (o *object) wanted(name string, columns []*vector.Vector) int32 {
	if c, ok := o.byName[name]; ok && columns[c] != nil {
		return int32(c)
	}
	return -1
}
