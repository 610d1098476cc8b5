package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-sql/sluice/client"
)

func TestDifference(t *testing.T) {
	for name, test := range map[string]struct {
		of        sqlType
		want, got []any
		agree     bool
	}{
		"any order":            {integer, []any{1, 2}, []any{json.Number("2"), int64(1)}, true},
		"a repeat":             {integer, []any{1}, []any{1, 1}, false},
		"a lost row":           {integer, []any{1, 1}, []any{1}, false},
		"NULL and its name":    {text, []any{nil}, []any{"NULL"}, false},
		"a decimal's spelling": {decimal, []any{"1.50"}, []any{client.Decimal("1.5")}, true},
		"a decimal's digit":    {decimal, []any{"1.50"}, []any{json.Number("1.501")}, false},
		"a double's last bit":  {double, []any{0.3}, []any{0.30000000000000004}, false},
		"rounding":             {rounded, []any{0.3}, []any{0.30000000000000004}, true},
		"more than rounding":   {rounded, []any{0.3}, []any{0.3000001}, false},
		"NULL and zero":        {rounded, []any{nil}, []any{0.0}, false},
		"a bag's order":        {bag, []any{[]any{1, nil}}, []any{[]any{nil, 1}}, true},
		"a list's order":       {list, []any{[]any{1, 2}}, []any{[]any{2, 1}}, false},
	} {
		rows := func(values []any) (rows []row) {
			for _, value := range values {
				rows = append(rows, row{"V": value})
			}
			return rows
		}
		require.Equal(t, test.agree, difference([]column{{"V", test.of}}, rows(test.want), rows(test.got)) == "", name)
	}
}

func TestAPipelineAloneIsTheSameAsInItsRound(t *testing.T) {
	whole, alone := newRound(7, 3), newRound(7, 3)
	for number := range pipelinesPerRound {
		whole.add(number)
	}
	last := alone.add(pipelinesPerRound - 1)
	require.Equal(t, whole.sources, alone.sources)
	// Windows hold functions, which cannot be compared.
	text := func(p *pipeline) string {
		return fmt.Sprint(p.start, p.reference, join(p.all(), "\n", func(q *query) string { return fmt.Sprint(q.statements(), q.sql, q.parameters) }))
	}
	require.Equal(t, text(whole.pipelines[pipelinesPerRound-1]), text(last))
}
