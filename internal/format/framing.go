package format

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/format/codec"
	"github.com/sluice-sql/sluice/internal/format/registry"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A record of a registry format is a zero byte, its schema's id as 4 big-endian bytes, and the payload.
const (
	headerBytes = 5
	// lookupTimeout bounds the fetching of a schema with all its references.
	lookupTimeout = 15 * time.Second
	// A schema id that could not be used is asked for again after this time, in case it was registered since.
	badSchemaMemory = 30 * time.Second
	// maxPrograms bounds the schema ids that one decoder remembers.
	maxPrograms = 4096
)

var errNoHeader = errors.New("the record does not start with a zero byte and a schema id, so no Schema Registry serializer wrote it")

// AppendHeader appends what precedes a payload that has the schema id.
func AppendHeader(dst []byte, id int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(id))
}

// SplitHeader cuts a record of a registry format into its schema id and its payload.
func SplitHeader(data []byte) (id int, payload []byte, err error) {
	if len(data) < headerBytes || data[0] != 0 || int32(binary.BigEndian.Uint32(data[1:])) < 0 {
		return 0, nil, errNoHeader
	}
	return int(binary.BigEndian.Uint32(data[1:])), data[headerBytes:], nil
}

// framedDecoder compiles a program for each writer's schema that it meets.
type framedDecoder struct {
	language *language
	layout   codec.Layout
	subject  string
	registry registry.Client
	programs map[int]program
	lastID   int
	last     Decoder
}

type program struct {
	decoder Decoder
	err     error
	retry   time.Time
}

func (d *framedDecoder) Decode(data []byte, columns []*vector.Vector, row int) error {
	id, payload, err := SplitHeader(data)
	if err != nil {
		return err
	}
	if id != d.lastID || d.last == nil {
		if d.last, err = d.program(id); err != nil {
			return err
		}
		d.lastID = id
	}
	return d.last.Decode(payload, columns, row)
}

func (d *framedDecoder) program(id int) (Decoder, error) {
	if p, ok := d.programs[id]; ok && (p.err == nil || time.Now().Before(p.retry)) {
		return p.decoder, p.err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	var p program
	var parsed codec.Schema
	if _, parsed, p.err = d.language.fetch(ctx, d.registry, d.subject, id); p.err == nil {
		p.decoder, p.err = parsed.NewDecoder(d.layout)
	}
	if !errors.Is(p.err, registry.ErrUnavailable) {
		if len(d.programs) >= maxPrograms {
			clear(d.programs)
		}
		p.retry = time.Now().Add(badSchemaMemory)
		d.programs[id] = p
	}
	return p.decoder, p.err
}

// newFramedWriter returns a writer that finds its schema's id when it is first called.
func newFramedWriter(l *language, layout codec.Layout, serde *pb.Serde, reg registry.Client) codec.Writer {
	var (
		header  []byte
		write   codec.Writer
		failure error
		retry   time.Time
	)
	prepare := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		schema, writer, err := l.writerOf(ctx, reg, serde, layout)
		if err != nil {
			return err
		}
		id := schema.ID
		if id == 0 {
			if id, err = reg.Register(ctx, serde.Subject, schema); err != nil {
				return err
			}
		}
		header, write = AppendHeader(nil, id), writer
		return nil
	}
	return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
		if write == nil {
			if time.Now().After(retry) {
				if failure = prepare(); failure != nil && !errors.Is(failure, registry.ErrUnavailable) {
					failure, retry = fmt.Errorf("%w: %w", ErrSchema, failure), time.Now().Add(badSchemaMemory)
				}
			}
			if failure != nil {
				return nil, failure
			}
		}
		return write(append(dst, header...), columns, row)
	}
}
