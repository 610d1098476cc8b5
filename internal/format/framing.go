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
	// A schema that the registry lacks is asked for again after this time, in case it was registered since.
	unknownSchemaMemory = time.Second
	// A writer whose schema was refused tries again after this time.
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

// schemaName is how a record names its schema: by a GUID, or by an id if the GUID is zero.
type schemaName struct {
	id   int
	guid registry.GUID
}

func (n schemaName) String() string {
	if n.guid != (registry.GUID{}) {
		return "schema " + n.guid.String()
	}
	return fmt.Sprint("schema id ", n.id)
}

func (n schemaName) fetch(ctx context.Context, reg registry.Client, subject string) (*registry.Schema, error) {
	if n.guid != (registry.GUID{}) {
		return reg.ByGUID(ctx, subject, n.guid)
	}
	return reg.ByID(ctx, subject, n.id)
}

// unusableSchema is Sluice's failure to get or understand a schema. The record
// may well be good, so it counts as [registry.ErrUnavailable], and the query pauses.
type unusableSchema struct{ error }

func (unusableSchema) Is(target error) bool { return target == registry.ErrUnavailable } //nolint:errorlint // errors.Is unwraps.

// framedDecoder compiles a program for each writer's schema that it meets.
type framedDecoder struct {
	language *language
	layout   codec.Layout
	subject  string
	registry registry.Client
	programs map[schemaName]program
	lastName schemaName
	last     Decoder
	// joined is the unused rest of a block. See decodeWithHeader.
	joined []byte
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
	if name := (schemaName{id: id}); name != d.lastName || d.last == nil {
		if err := d.switchTo(name); err != nil {
			return err
		}
	}
	return d.last.Decode(payload, columns, row)
}

// switchTo makes the schema's program the last one used.
func (d *framedDecoder) switchTo(name schemaName) error {
	p, known := d.programs[name]
	if !known || errors.Is(p.err, registry.ErrNotFound) && time.Now().After(p.retry) {
		if p.decoder, p.err = d.compile(name); errors.Is(p.err, registry.ErrUnavailable) {
			return p.err
		}
		if len(d.programs) >= maxPrograms {
			clear(d.programs)
		}
		p.retry = time.Now().Add(unknownSchemaMemory)
		d.programs[name] = p
	}
	if p.err == nil {
		d.lastName, d.last = name, p.decoder
	}
	return p.err
}

// compile blames the record only if its schema does not exist, or does not fit the format or the columns.
func (d *framedDecoder) compile(name schemaName) (Decoder, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	schema, err := name.fetch(ctx, d.registry, d.subject)
	switch {
	case errors.Is(err, registry.ErrNotFound) && !errors.Is(err, registry.ErrNotFoundYet):
		return nil, err
	case err != nil:
		return nil, unusableSchema{err}
	case schema.Type != d.language.typ:
		return nil, d.language.wrongType(name, schema)
	}
	parsed, err := d.language.parse(schema)
	if err = errors.Join(err, schema.CheckReadable()); err != nil {
		return nil, unusableSchema{fmt.Errorf("%s cannot be read: %w", name, err)}
	}
	return decoderOf(parsed, d.layout)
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
		if schema.ID == 0 {
			id, err := reg.Register(ctx, serde.Subject, schema)
			if err != nil {
				return err
			}
			// A registry gives a new version the rules of the one before it, or its default rules.
			if schema, err = reg.ByID(ctx, serde.Subject, id); err != nil {
				return err
			}
		}
		if err := schema.CheckWritable(); err != nil {
			return fmt.Errorf("subject %s: %w", serde.Subject, err)
		}
		header, write = AppendHeader(nil, schema.ID), writer
		return nil
	}
	return func(dst []byte, columns []*vector.Vector, row int) ([]byte, error) {
		if write == nil {
			if time.Now().After(retry) {
				if failure = prepare(); errors.Is(failure, registry.ErrNotFoundYet) {
					failure = unusableSchema{failure}
				} else if failure != nil && !errors.Is(failure, registry.ErrUnavailable) {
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
