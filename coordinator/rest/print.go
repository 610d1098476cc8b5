package rest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The columns of PRINT.
const (
	printTime = iota
	printPartition
	_
	printKey
	printValue
	printKeyFormat
	printValueFormat
)

var (
	printedTime = strings.NewReplacer("-", "/", "T", " ")
	// Line breaks in a record must not make it look like several records.
	printedData = strings.NewReplacer("\n", `\n`, "\r", `\r`)
)

// printer formats the rows of PRINT as ksqlDB does. It remembers the key and value formats that it last reported.
type printer struct{ keyFormat, valueFormat string }

func (p *printer) lines(row *pb.Row) (lines []string) {
	name := func(side string, last *string, column int) {
		if guess := cmp.Or(row.Values[column].GetString_(), *last, "unknown"); guess != *last {
			*last, lines = guess, append(lines, side+" format: "+guess)
		}
	}
	name("Key", &p.keyFormat, printKeyFormat)
	name("Value", &p.valueFormat, printValueFormat)
	data := func(column int) string {
		if sqlvalue.IsNull(row.Values[column]) {
			return "<null>"
		}
		return printedData.Replace(row.Values[column].GetString_())
	}
	return append(lines, fmt.Sprintf("rowtime: %s Z, key: %s, value: %s, partition: %d",
		printedTime.Replace(row.Values[printTime].GetTimestamp()), data(printKey), data(printValue), row.Values[printPartition].GetInteger()))
}

func servePrint(out *reply, rows *result) {
	defer out.end()
	var p printer
	err := rows.each(func(batch []*pb.Row) error {
		for _, row := range batch {
			for _, line := range p.lines(row) {
				out.next()
				out.RawStr(line)
			}
		}
		return out.flush()
	})
	if err != nil {
		out.element(failureOf(err))
	}
}
