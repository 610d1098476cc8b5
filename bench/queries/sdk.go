package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/sluice-sql/sluice/client"
)

type account struct {
	ID      int64
	Name    string
	Total   float64
	Changes int64
}

type sdk struct{ *client.Client }

func (sdk) String() string { return "SDK" }

func (s sdk) lookUp(ctx context.Context, id int64) error {
	for found, err := range client.Select[account](ctx, s.Client, "SELECT * FROM accounts WHERE id = ?", id) {
		if err != nil || found.ID == id {
			return err
		}
	}
	return fmt.Errorf("account %d was not found", id)
}

func (s sdk) scan(ctx context.Context) (rows int, err error) {
	for _, err := range client.Select[account](ctx, s.Client, "SELECT * FROM accounts") {
		if err != nil {
			return rows, err
		}
		rows++
	}
	return rows, nil
}

func (s sdk) follow(ctx context.Context, id int64) (iter.Seq2[int64, error], error) {
	rows, err := s.Query(ctx, "SELECT * FROM ticks WHERE id = ? EMIT CHANGES", id)
	return func(yield func(int64, error) bool) {
		for row, err := range rows.All() {
			var tick event
			if err == nil {
				err = row.ScanStruct(&tick)
			}
			if !yield(tick.Sent, err) {
				return
			}
		}
	}, err
}

func (s sdk) insert(ctx context.Context, stream string, rows iter.Seq[event]) (int, error) {
	written, err := client.Insert(ctx, s.Client, stream, rows)
	return int(written), err
}
