package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// forever ends the last version of a row.
const forever int64 = math.MaxInt64

// timeColumn is a stream's record time.
var timeColumn = column{"_time", bigint}

// referenceSQL loads the source's records. Of a table's versions, the later in time wins.
func (s *source) referenceSQL() string {
	log, offset := s.reference+"_records", 0
	sql := fmt.Sprintf("CREATE TABLE %s (%s, _time BIGINT, _offset INT, _deleted BOOLEAN);\nINSERT INTO %[1]s VALUES\n%[3]s;\n",
		log, join(s.columns(), ", ", column.definition), join(s.records, ",\n", func(r record) string {
			values := make([]any, len(s.values))
			copy(values, r.values)
			var literals []string
			for i, value := range slices.Concat(r.keys, values) {
				literals = append(literals, literal(s.columns()[i].of, value))
			}
			offset++
			return fmt.Sprintf("(%s, %d, %d, %t)", strings.Join(literals, ", "), r.time, offset, r.values == nil)
		}))
	if !s.table {
		return sql + fmt.Sprintf("CREATE TABLE %s AS FROM %s;\n", s.reference, log)
	}
	return sql + fmt.Sprintf(`CREATE TABLE %s_history AS
  SELECT %s, _time AS _from, lead(_time, 1, %d) OVER (PARTITION BY %s ORDER BY _time) AS _to FROM %s QUALIFY NOT _deleted;
CREATE TABLE %[1]s AS SELECT %[2]s FROM %[1]s_history WHERE _to = %[3]d;
`, s.reference, names(s.columns()), forever, names(s.keys), log)
}

func literal(of sqlType, value any) string {
	switch {
	case value == nil:
		return "NULL"
	case of == timestamp:
		value = time.UnixMilli(value.(int64)).UTC().Format("2006-01-02 15:04:05.000")
	}
	return "'" + strings.ReplaceAll(fmt.Sprint(value), "'", "''") + "'"
}

// referenceSQL prints each row of each query as a JSON object, with the query's name in _sink.
func (p *pipeline) referenceSQL() string {
	return strings.Join(p.reference, "\n") + "\n" + join(p.all(), "", func(q *query) string {
		return fmt.Sprintf("SELECT json_object('_sink', '%s', %s) FROM %s;\n", q.from, join(q.topicColumns(), ", ", func(c column) string {
			value := c.name
			switch c.of {
			case timestamp:
				value = "epoch_ms(" + value + ")"
			case decimal:
				value += "::VARCHAR"
			}
			return fmt.Sprintf("'%s', %s", c.name, value)
		}), q.reference)
	})
}

func referenceScript(sources []*source, pipelines ...*pipeline) string {
	// The data is too small to gain from threads. With no optimizer, the SQL is evaluated as it is written.
	return "SET threads = 1;\nSET TimeZone = 'UTC';\nPRAGMA disable_optimizer;\n" + join(sources, "", (*source).referenceSQL) + join(pipelines, "", (*pipeline).referenceSQL)
}

// runReference returns the rows that DuckDB prints, by sink.
func runReference(ctx context.Context, script string) (map[string][]row, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, *duckdbFlag, "-no-init", "-batch", "-bail", "-list", "-noheader")
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the reference: %w: %s", err, &complaints)
	}
	rows := map[string][]row{}
	for line := range bytes.Lines(output) {
		var r row
		if err := decodeJSON(line, &r); err != nil {
			return nil, fmt.Errorf("the reference printed %q: %w", line, err)
		}
		sink := fmt.Sprint(r["_sink"])
		rows[sink] = append(rows[sink], r)
	}
	return rows, nil
}
