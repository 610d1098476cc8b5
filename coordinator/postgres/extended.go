package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice-sql/sluice/coordinator/postgres/pgsql"
	"github.com/sluice-sql/sluice/internal/base/lists"
)

// portal is a statement with the values of its parameters.
type portal struct {
	statement *statement
	arguments []*string
	formats   formats
	// result is nil until the statement has started.
	result *result
	// held is set for a cursor that outlasts a transaction block.
	held bool
	// named is set unless the next statement replaces it.
	named bool
	size  int
}

// formats says which of some values are binary. It has none for text, one for all, or one for each.
type formats []int16

func (f formats) of(i int) int16 {
	if len(f) == 0 {
		return pgproto3.TextFormat
	}
	return f[min(i, len(f)-1)]
}

func (f formats) check(values int) error {
	for _, format := range f {
		if format != pgproto3.TextFormat && format != pgproto3.BinaryFormat {
			return pgsql.Errorf(pgsql.ProtocolViolation, "there is no format with the code %d", format)
		}
	}
	if len(f) > 1 && len(f) != values {
		return pgsql.Errorf(pgsql.ProtocolViolation, "there are %d formats for %d values", len(f), values)
	}
	return nil
}

// tokenBytes is about what a statement keeps for each token, parameter and column, and a result for each value.
const tokenBytes = 48

func (c *session) parse(ctx context.Context, m *pgproto3.Parse) error {
	if m.Name == "" {
		c.dropStatement("")
	} else if c.statements[m.Name] != nil {
		return pgsql.Errorf(pgsql.DuplicateStatement, "the prepared statement %q already exists", m.Name)
	}
	pieces, err := split(m.Query)
	if err != nil {
		return err
	}
	s := command("", func(context.Context) error { return nil })
	if len(pieces) > 1 {
		return pgsql.Errorf(pgsql.SyntaxError, "a prepared statement cannot have several statements").At(pieces[1][0])
	} else if len(pieces) == 1 {
		if s, err = c.prepare(ctx, source{text: m.Query, tokens: pieces[0], declared: m.ParameterOIDs, prepared: true}); err != nil {
			return err
		}
	}
	if s.parameters == nil {
		s.parameters = m.ParameterOIDs
	}
	s.size = len(m.Query) + tokenBytes*(len(s.parameters)+len(s.columns)+len(slices.Concat(pieces...)))
	if err := c.hold(len(m.Name) + s.size); err != nil {
		return err
	}
	c.statements[m.Name] = s
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *session) findStatement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, pgsql.Errorf(pgsql.InvalidStatementName, "the prepared statement %q does not exist", name)
}

func (c *session) bind(m *pgproto3.Bind) error {
	s, err := c.findStatement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if len(m.Parameters) != len(s.parameters) {
		return pgsql.Errorf(pgsql.ProtocolViolation, "%d values were given, but the statement has %d parameters", len(m.Parameters), len(s.parameters))
	}
	if err := formats(m.ParameterFormatCodes).check(len(m.Parameters)); err != nil {
		return err
	}
	p := &portal{statement: s, arguments: make([]*string, len(m.Parameters)), formats: m.ResultFormatCodes}
	for i, data := range m.Parameters {
		if p.arguments[i], err = c.codec.argument(data, s.parameters[i], formats(m.ParameterFormatCodes).of(i)); err != nil {
			return inParameter(i, err)
		}
	}
	if err := c.addPortal(m.DestinationPortal, p); err != nil {
		return err
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *session) describeStatement(ctx context.Context, name string) error {
	s, err := c.findStatement(name)
	if err != nil {
		return err
	}
	if s.undescribed != nil {
		return s.undescribed
	}
	if s.lateColumns {
		r, err := s.run(ctx, lists.Map(s.parameters, sampleArgument))
		if err != nil {
			return err
		}
		s.columns = r.columns
	}
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.parameters})
	c.sendColumns(s.columns, nil)
	return nil
}

func (c *session) describePortal(ctx context.Context, name string) error {
	p, err := c.findPortal(name)
	if err != nil {
		return err
	}
	columns := p.statement.columns
	if p.statement.lateColumns || p.result != nil {
		if err := c.startPortal(ctx, p); err != nil {
			return err
		}
		if columns = p.result.columns; p.statement.undescribed != nil {
			p.statement.columns = columns // The client may not ask again.
		}
	}
	c.sendColumns(columns, p.formats)
	return nil
}

// startPortal runs the statement unless it has run. The result gets the columns that the client has been told of.
func (c *session) startPortal(ctx context.Context, p *portal) error {
	if p.result != nil {
		return nil
	}
	r, err := p.statement.run(ctx, p.arguments)
	if err != nil {
		return err
	}
	if told := p.statement.columns; told != nil && !columnsFit(r.columns, told) {
		r.close()
		return errColumnsChanged
	} else if told != nil {
		r.columns = told
	}
	if p.named {
		// A catalog query or a SHOW has all its rows by now, and the portal keeps them.
		size := r.size()
		if err := c.grow(size); err != nil {
			r.close()
			return err
		}
		p.size += size
	}
	p.result = r
	return nil
}

func (c *session) executePortal(ctx context.Context, m *pgproto3.Execute) error {
	p, err := c.findPortal(m.Portal)
	if err != nil {
		return err
	}
	if err = c.startPortal(ctx, p); err == nil && p.result.columns != nil {
		err = p.formats.check(len(p.result.columns))
	}
	if err == nil {
		err = c.sendResult(ctx, p.result, p.formats, int64(m.MaxRows))
	}
	if err != nil {
		c.dropPortal(m.Portal)
	}
	return err
}
