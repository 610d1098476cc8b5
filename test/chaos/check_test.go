package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCheckerTellsLostDuplicatedAndWrongApart(t *testing.T) {
	input := history{
		{topic: customersTopic, key: 1, Serial: 1, Revision: 1},
		{topic: accountsTopic, key: 8, Serial: 2, Customer: 1, Amount: 50},
		{topic: accountsTopic, key: 9, Serial: 3, Customer: 1, Amount: 60},
		{topic: ordersTopic, key: 4, time: 2100, Serial: 4, Customer: 1, Amount: 5},
		{topic: customersTopic, key: 1, Serial: 5, Revision: 5},
		{topic: accountsTopic, key: 9, Serial: 6, deleted: true},
		{topic: ordersTopic, key: 7, time: 3999, Serial: 7, Customer: 1, Amount: 6},
		{topic: paymentsTopic, key: 7, time: 4200, Serial: 8, Revision: 8},
	}
	at := func(id int32, window int64, v values) row { return row{key: rowKey{id, window}, values: v} }
	right := map[string][]row{
		joinSink: {at(1, 0, values{Serial: 4, Amount: 5, Revision: 1}), at(1, 0, values{Serial: 7, Amount: 6, Revision: 5})},
		foreignKeySink: {
			at(8, 0, values{Serial: 2, Amount: 50, Revision: 1}), at(9, 0, values{Serial: 3, Amount: 60, Revision: 1}),
			at(8, 0, values{Serial: 2, Amount: 50, Revision: 5}), {key: rowKey{id: 9}, deleted: true},
		},
		streamJoinSink: {at(4, 0, values{Serial: 4, Amount: 5}), at(7, 0, values{Serial: 7, Amount: 6, Revision: 8})},
		chainSink:      {at(5, 2000, values{N: 1, Serial: 4, Revision: 1}), at(6, 2000, values{N: 1, Serial: 7, Revision: 5})},
		topSink:        {at(1, 1, values{Serial: 3, Amount: 60}), at(1, 1, values{Serial: 2, Amount: 50})},
		firstSink:      {at(4, 0, values{Serial: 4, Amount: 5}), at(7, 0, values{Serial: 7, Amount: 6})},
		windowSink:     {at(1, 2000, values{N: 1, Serial: 4, Amount: 5}), at(1, 2000, values{N: 2, Serial: 11, Amount: 11})},
		tableSink:      {at(1, 0, values{N: 2, Serial: 5, Amount: 110}), at(1, 0, values{N: 1, Serial: 2, Amount: 50})},
	}
	require.NoError(t, check(input, nil, right).err())

	repeat := func(i int) func([]row) []row { return func(r []row) []row { return slices.Insert(r, i, r[i]) } }
	drop := func(i int) func([]row) []row { return func(r []row) []row { return slices.Delete(r, i, i+1) } }
	alter := func(i int, change func(*row)) func([]row) []row {
		return func(r []row) []row { change(&r[i]); return r }
	}
	for name, c := range map[string]struct {
		sink  string
		spoil func([]row) []row
		want  verdict
	}{
		"an order twice":           {joinSink, repeat(0), verdict{Duplicated: 1}},
		"an order missing":         {joinSink, drop(0), verdict{Lost: 1}},
		"a later customer":         {joinSink, alter(0, func(r *row) { r.Revision = 5 }), verdict{Wrong: 1}},
		"an unreadable record":     {joinSink, alter(0, func(r *row) { r.unreadable = true }), verdict{Wrong: 1}},
		"an update twice":          {foreignKeySink, repeat(2), verdict{Duplicated: 1}},
		"a last update missing":    {foreignKeySink, drop(2), verdict{Lost: 1}},
		"a tombstone missing":      {foreignKeySink, drop(3), verdict{Lost: 1}},
		"another account's amount": {foreignKeySink, alter(0, func(r *row) { r.Amount = 60 }), verdict{Wrong: 1}},
		"an unpaid order missing":  {streamJoinSink, drop(0), verdict{Lost: 1}},
		"a payment missed":         {streamJoinSink, alter(1, func(r *row) { r.Revision = 0 }), verdict{Wrong: 1}},
		"a chained order missing":  {chainSink, drop(1), verdict{Lost: 1}},
		"a deleted row that leads": {topSink, drop(1), verdict{Wrong: 1}},
		"a first order twice":      {firstSink, repeat(0), verdict{Duplicated: 1}},
		"a first order missing":    {firstSink, drop(0), verdict{Lost: 1}},
		"a count twice":            {windowSink, repeat(0), verdict{Duplicated: 1}},
		"an order not counted":     {windowSink, drop(1), verdict{Lost: 1}},
		"an order counted twice":   {windowSink, alter(1, func(r *row) { r.N++ }), verdict{Duplicated: 1}},
		"a subtraction missing":    {tableSink, drop(1), verdict{Duplicated: 1}},
		"a wrong sum":              {tableSink, alter(1, func(r *row) { r.Amount++ }), verdict{Wrong: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			rows := map[string][]row{}
			for sink := range right {
				rows[sink] = slices.Clone(right[sink])
			}
			rows[c.sink] = c.spoil(rows[c.sink])
			got := check(input, nil, rows)
			require.Error(t, got.err())
			got.examples = nil
			require.Equal(t, c.want, got)
		})
	}
}

func TestTheCheckerWantsEachRowFromTheRightVersion(t *testing.T) {
	input := history{
		{topic: ordersTopic, time: 1000, Serial: 1, Customer: 3},
		{topic: accountsTopic, key: 3, time: 10_000, Serial: 2},
		{topic: ordersTopic, time: 10_500, Serial: 3, Customer: 3},
		{topic: ordersTopic, time: 20_000, Serial: 4, Customer: 3},
	}
	added, undone := []change{{10_000, 11_000}}, []change{{10_000, 11_000}, {15_000, 16_000}}
	order := func(serial, extra int64) row { return row{values: values{Serial: serial}, extra: extra} }
	for name, c := range map[string]struct {
		sink    string
		changes []change
		rows    []row
		wrong   int64
	}{
		"an early switch":            {joinSink, added, []row{order(1, 0), order(3, 2), order(4, 2)}, 0},
		"a late switch":              {joinSink, added, []row{order(1, 0), order(3, 0), order(4, 2)}, 0},
		"a column before its time":   {joinSink, added, []row{order(1, -1)}, 1},
		"an old version that writes": {joinSink, added, []row{order(4, 0)}, 1},
		"a table that was not read":  {joinSink, added, []row{order(4, -1)}, 1},
		"a column that stays":        {joinSink, undone, []row{order(4, 2)}, 1},
		"a row that was rewritten":   {tableSink, added, []row{order(5, 0), order(5, 5)}, 0},
		"a row that was not":         {tableSink, added, []row{order(5, 0)}, 1},
		"a sum from the switch on":   {tableSink, added, []row{order(5, 2), order(5, 5)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var v verdict
			v.checkAddition(queries[slices.Index(sinkTopics(), c.sink)], input, c.changes, c.rows)
			require.Equal(t, c.wrong, v.Wrong, v.examples)
		})
	}
}

func TestASeedGivesOneScheduleThatStartsWithEveryKind(t *testing.T) {
	names := func(plan []fault) (names []string) {
		for _, f := range plan {
			names = append(names, f.name)
		}
		return names
	}
	long := names(schedule(7, faults, 100))
	require.ElementsMatch(t, names(faults), long[:len(faults)])
	require.Equal(t, long[:40], names(schedule(7, faults, 40)))
	require.NotEqual(t, long, names(schedule(8, faults, 100)))
}
