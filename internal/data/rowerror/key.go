package rowerror

import (
	"fmt"

	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/vector"
)

// OfKey names the key that an error is about, given as a row of its columns. With no columns, it returns the error as it is.
func OfKey(columns []*vector.Vector, row int, err error) error {
	if len(columns) == 0 {
		return err
	}
	key := sqlvalue.AppendText(nil, columns[0], row)
	for _, column := range columns[1:] {
		key = sqlvalue.AppendText(append(key, ", "...), column, row)
	}
	return fmt.Errorf("key %.200q: %w", key, err)
}
