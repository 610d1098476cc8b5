package main

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// insertedRows is the size of each INSERT.
const insertedRows = 1000

// postgres is pgx with its defaults: prepared statements, binary values, and a connection for each call in progress.
type postgres struct{ pool *pgxpool.Pool }

func newPostgres(ctx context.Context, address string) (postgres, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("postgres://bench@%s/sluice?sslmode=disable&pool_max_conns=%d", address, callers))
	return postgres{pool}, err
}

func (postgres) String() string { return "PostgreSQL" }

func (p postgres) lookUp(ctx context.Context, id int64) error {
	var found account
	err := p.pool.QueryRow(ctx, "SELECT * FROM accounts WHERE id = $1", id).Scan(&found.ID, &found.Name, &found.Total, &found.Changes)
	if err == nil && found.ID != id {
		return fmt.Errorf("account %d was not found", id)
	}
	return err
}

func (p postgres) scan(ctx context.Context) (count int, err error) {
	var a account
	rows, _ := p.pool.Query(ctx, "SELECT * FROM accounts") // The rows have its error.
	_, err = pgx.ForEachRow(rows, []any{&a.ID, &a.Name, &a.Total, &a.Changes}, func() error { count++; return nil })
	return count, err
}

// follow declares a cursor, since DECLARE returns once the query is reading.
func (p postgres) follow(ctx context.Context, id int64) (iter.Seq2[int64, error], error) {
	conn, err := pgx.ConnectConfig(ctx, p.pool.Config().ConnConfig)
	if err == nil {
		_, err = conn.Exec(ctx, "DECLARE ticks CURSOR WITH HOLD FOR SELECT * FROM ticks WHERE id = $1 EMIT CHANGES", id)
	}
	return func(yield func(int64, error) bool) {
		defer conn.Close(ctx)
		rows, _ := conn.Query(ctx, "FETCH ALL FROM ticks")
		for tick := (event{}); rows.Next(); {
			if err := rows.Scan(&tick.ID, &tick.Name, &tick.Amount, &tick.Sent); !yield(tick.Sent, err) {
				return
			}
		}
		yield(0, rows.Err())
	}, err
}

func (p postgres) insert(ctx context.Context, stream string, rows iter.Seq[event]) (written int, err error) {
	var values []string
	var arguments []any
	send := func() error {
		tag, err := p.pool.Exec(ctx, "INSERT INTO "+stream+" VALUES "+strings.Join(values, ", "), arguments...)
		written, values, arguments = written+int(tag.RowsAffected()), values[:0], arguments[:0]
		return err
	}
	for e := range rows {
		n := len(arguments)
		values = append(values, fmt.Sprintf("($%d, $%d, $%d, $%d)", n+1, n+2, n+3, n+4))
		if arguments = append(arguments, e.ID, e.Name, e.Amount, e.Sent); len(values) == insertedRows {
			if err := send(); err != nil {
				return written, err
			}
		}
	}
	if len(values) > 0 {
		err = send()
	}
	return written, err
}
