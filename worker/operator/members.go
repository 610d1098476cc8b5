package operator

import (
	"encoding/binary"

	"github.com/sluice-sql/sluice/internal/eval/function"
)

// unlistedInlineBytes is shared among a group's states that a memberKeeper can take over, as a commit logs all of them.
// With the eight of Nexmark's q16, 96 bytes each took a fifth less CPU time than 256, and a tenth less than 4096.
const unlistedInlineBytes = 768

// memberKeeper stands in for setKeeper where nothing ever lists a collection: its group is never merged or
// deleted, and its result is a count or a summary. An entry then costs one small value, beside the sets:
//
//	uvarint(id), the entry   uvarint(rows)
type memberKeeper struct {
	counted bool
	// filling says that a new collection is being given the entries of a state, so that none needs a lookup.
	filling bool
	value   []byte
}

// neverListed reports whether a result can do without its entries.
func neverListed(rules function.Collection) bool {
	return rules.Keeps == function.KeepsDistinct && rules.Limit == 0 && rules.Leading == 0 && (rules.Shown == 0 || rules.Shown == function.Folded)
}

// keepGroupsForEver tells the calls that no group is deleted, or merged with one that has collections.
func (a *accumulators) keepGroupsForEver() {
	var unlisted []*collector
	for _, c := range a.growing {
		if c.collector != nil && neverListed(c.collector.rules) {
			unlisted = append(unlisted, c.collector)
		}
	}
	for _, c := range unlisted {
		c.keeper = &memberKeeper{counted: c.rules.Counted}
		c.inlineLimit = min(c.inlineLimit, max(unlistedInlineBytes/len(unlisted), referenceBytes))
	}
}

// memberKey returns the key of a memberKeeper's entry, which lasts until the next call or keyOf.
func (c *cursors) memberKey(id int64, entry []byte) []byte {
	c.key = append(c.keyOf(id), entry...)
	return c.key
}

func (k *memberKeeper) add(c *cursors, r *reference, entry []byte, rows int64, _ bool) error {
	k.adjust(c, r, entry, rows)
	return nil
}

func (k *memberKeeper) remove(c *cursors, r *reference, entry []byte) { k.adjust(c, r, entry, -1) }

func (k *memberKeeper) adjust(c *cursors, r *reference, entry []byte, delta int64) {
	key := c.memberKey(r.id, entry)
	var stored []byte
	var found bool
	if !k.filling {
		stored, found = c.members.Get(key)
	}
	if found && !k.counted && delta > 0 {
		return
	}
	before, _ := binary.Uvarint(stored)
	switch after := int64(before) + delta; {
	case after > 0:
		k.value = binary.AppendUvarint(k.value[:0], uint64(after))
		if c.members.Put(key, k.value); !found {
			r.count(entry, 1)
		}
	case found:
		c.members.Delete(key)
		r.count(entry, -1)
	}
}

// entries is never called.
func (*memberKeeper) entries(*cursors, int64) function.Entries { return nil }
