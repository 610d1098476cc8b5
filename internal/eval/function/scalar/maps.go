package scalar

import (
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	fn "github.com/sluice-sql/sluice/internal/eval/function"
)

func mapFunctions() []fn.Function {
	return []fn.Function{
		entry("AS_MAP", "Pairs keys with values by position. A key with no value gets NULL, and the last of equal keys wins.",
			withScratch("(keys ARRAY<STRING>, values ARRAY<T>) MAP<STRING, T>", asMap)),
		entry("ENTRIES", "The map's entries, in order of key if sorted is true.",
			withScratch("(map MAP<STRING, T>, sorted BOOLEAN) ARRAY<STRUCT<K STRING, V T>>", mapEntries)),
		entry("MAP_KEYS", "The map's keys, in the same order as MAP_VALUES.", withScratch("(map MAP<STRING, T>) ARRAY<STRING>", mapColumn(0))),
		entry("MAP_VALUES", "The map's values, in the same order as MAP_KEYS.", withScratch("(map MAP<STRING, T>) ARRAY<T>", mapColumn(1))),
		entry("MAP_UNION", "The entries of both maps; the second wins where both have a key. It is NULL only if both are.",
			withScratch("(first MAP<STRING, T>, second MAP<STRING, T>) MAP<STRING, T>", mapUnion).WithNulls()),
	}
}

func asMap(b *mapBuilder, c *fn.Call, row int) error {
	b.start(c.Out, row)
	value, valuesEnd := elementsOf(c.Args[1], row)
	for key, end := elementsOf(c.Args[0], row); key < end; key, value = key+1, value+1 {
		if at := b.put(c.Args[0].Children[0], key); value < valuesEnd {
			b.values().Set(at, c.Args[1].Children[0], value)
		} else {
			b.values().SetNull(at)
		}
	}
	return b.finish()
}

func mapEntries(rows *[]int32, c *fn.Call, row int) error {
	if c.Args[1].IsTrue(row) {
		*rows = sortedRows(*rows, c.Args[0], row, 1)
	} else {
		*rows = sqlvalue.MapOrder(*rows, c.Args[0], row)
	}
	first, entries := c.Out.SetElements(row, len(*rows)), c.Out.Children[0]
	for i, member := range entries.Children {
		member.Gather(first, c.Args[0].Children[i], *rows)
	}
	for i := range *rows {
		entries.SetValid(first + i)
	}
	return nil
}

func mapColumn(child int) func(*[]int32, *fn.Call, int) error {
	return func(rows *[]int32, c *fn.Call, row int) error {
		*rows = sqlvalue.MapOrder(*rows, c.Args[0], row)
		c.Out.Children[0].Gather(c.Out.SetElements(row, len(*rows)), c.Args[0].Children[child], *rows)
		return nil
	}
}

func mapUnion(b *mapBuilder, c *fn.Call, row int) error {
	if c.Args[0].IsNull(row) && c.Args[1].IsNull(row) {
		return nil
	}
	b.start(c.Out, row)
	for _, m := range c.Args {
		for at, end := elementsOf(m, row); at < end; at++ {
			b.values().Set(b.put(m.Children[0], at), m.Children[1], at)
		}
	}
	return b.finish()
}
