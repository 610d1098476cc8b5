package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/coordinator/postgres/catalog"
	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/coordinator/tabular"
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// isSluiceSet tells SET 'name' = 'value' and SET CLI from PostgreSQL's SET.
func isSluiceSet(tokens []pgsql.Token) bool {
	second := pgsql.NewReader(tokens).Peek(1)
	return second.Kind == pgsql.String || second.Is("cli")
}

// isSettingShow tells PostgreSQL's SHOW from that of streams, topics and so on.
func isSettingShow(tokens []pgsql.Token) bool {
	r := pgsql.NewReader(tokens[1:])
	name := settingName(r)
	_, err := findSetting(name)
	return r.Finish() == nil && (err == nil || name == "all" || strings.Contains(name, "_"))
}

func settingName(r *pgsql.Reader) string {
	switch {
	case r.Accept("time", "zone"):
		return timeZone
	case r.Accept("transaction", "isolation", "level"):
		return "transaction_isolation"
	case r.Accept("names"):
		return "client_encoding"
	case r.Accept("schema"):
		return "search_path"
	}
	parts := []string{r.Name()}
	for r.Accept(".") {
		parts = append(parts, r.Name())
	}
	return strings.Join(parts, ".")
}

func (c *session) prepareSet(r *pgsql.Reader) *statement {
	local := r.Choose("local", "session") == "local"
	name, value := defaultReadOnly, ""
	switch {
	case r.Accept("characteristics", "as", "transaction"):
		value = readModes(r)
	case r.Accept("authorization", "default"): // Pools send it to reset a connection.
	case r.Accept("transaction"):
		name, value = transactionReadOnly, readModes(r)
	default:
		name = settingName(r)
		if r.Choose("=", "to"); r.Accept("default") {
			return command("SET", func(ctx context.Context) error { return c.reset(ctx, name) })
		}
		value = settingValue(r)
		return command("SET", func(ctx context.Context) error { return c.set(ctx, name, value, local) })
	}
	return command("SET", func(ctx context.Context) error {
		if value == "" {
			return nil
		}
		return c.set(ctx, name, value, false)
	})
}

func settingValue(r *pgsql.Reader) string {
	var parts []string
	for more := true; more; more = r.Accept(",") {
		sign := r.Choose("-", "+")
		if kind := r.Peek(0).Kind; kind == pgsql.End || kind == pgsql.Symbol || kind == pgsql.Parameter {
			r.Expected("a value")
		}
		parts = append(parts, sign+r.Next().Text)
	}
	return strings.Join(parts, ", ")
}

func (c *session) prepareReset(r *pgsql.Reader) *statement {
	name := settingName(r)
	return command("RESET", func(ctx context.Context) error {
		if name != "all" {
			return c.reset(ctx, name)
		}
		c.resetAll()
		return nil
	})
}

func (c *session) prepareShow(r *pgsql.Reader) *statement {
	name, text := settingName(r), types.String.Proto()
	return &statement{lateColumns: true, run: func(context.Context, []*string) (*result, error) {
		values, shown := c.currentSettings(), &result{tag: "SHOW"}
		if name == "all" {
			shown.columns = []catalog.Column{columnOf("name", text), columnOf("setting", text)}
			for _, name := range slices.Sorted(maps.Keys(values)) {
				shown.rows = append(shown.rows, &pb.Row{Values: []*pb.Value{tabular.Text(name), tabular.Text(values[name])}})
			}
			return shown, nil
		}
		s, err := findSetting(name)
		shown.columns, shown.rows = []catalog.Column{columnOf(s.name, text)}, []*pb.Row{{Values: []*pb.Value{tabular.Text(values[s.name])}}}
		return shown, err
	}}
}
