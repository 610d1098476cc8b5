package load

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/sluice-sql/sluice/internal/data/decimal"
	"github.com/sluice-sql/sluice/internal/data/sqlvalue"
	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/data/vector"
	"github.com/sluice-sql/sluice/internal/eval/javatime"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

var null = &pb.Value{Kind: &pb.Value_Null{}}

// parser turns text into values. It is stricter than CAST, which rounds.
type parser struct {
	Options
	date, timestamp *javatime.Pattern
	// scratch has a one-row vector for each type, through which values pass to be checked.
	scratch map[*pb.Type]*vector.Vector
	// positions has those of the JSON names seen so far, for each list of fields by its first.
	positions map[*pb.Field]map[string]int
	// skipped has the names that there has been a warning about.
	skipped map[string]bool
}

func newParser(opts Options) (p *parser, err error) {
	p = &parser{Options: opts, scratch: map[*pb.Type]*vector.Vector{}, positions: map[*pb.Field]map[string]int{}, skipped: map[string]bool{}}
	if opts.DatePattern != "" {
		if p.date, err = javatime.Compile(opts.DatePattern); err != nil {
			return nil, fmt.Errorf("--date-format: %w", err)
		}
	}
	if opts.TimestampPattern != "" {
		if p.timestamp, err = javatime.Compile(opts.TimestampPattern); err != nil {
			return nil, fmt.Errorf("--timestamp-format: %w", err)
		}
	}
	return p, nil
}

func (p *parser) vectorOf(t *pb.Type) *vector.Vector {
	v := p.scratch[t]
	if v == nil {
		v = vector.New(types.FromProto(t))
		p.scratch[t] = v
	}
	v.Reset(1)
	return v
}

// fromText reads a CSV field or a JSON string. A nested value is JSON inside it.
func (p *parser) fromText(text string, t *pb.Type) (*pb.Value, error) {
	kind := t.GetKind()
	if kind != pb.TypeKind_TYPE_KIND_STRING {
		if text = strings.TrimSpace(text); text == "" && kind != pb.TypeKind_TYPE_KIND_BYTES {
			return null, nil
		}
	}
	if slices.Contains(p.Nulls, text) {
		return null, nil
	}
	switch kind {
	case pb.TypeKind_TYPE_KIND_ARRAY, pb.TypeKind_TYPE_KIND_MAP, pb.TypeKind_TYPE_KIND_STRUCT:
		if text[0] == '"' || !jx.Valid([]byte(text)) {
			return nil, fmt.Errorf("%w: write it as JSON", mismatch(text, t))
		}
		return p.fromJSON(jx.DecodeStr(text), t)
	case pb.TypeKind_TYPE_KIND_INT, pb.TypeKind_TYPE_KIND_BIGINT, pb.TypeKind_TYPE_KIND_DOUBLE, pb.TypeKind_TYPE_KIND_DECIMAL:
		if rest, negative := strings.CutPrefix(text, "−"); negative {
			text = "-" + rest
		}
		switch {
		case p.DecimalComma && commaNumber.MatchString(text):
			text = toDecimalPoint.Replace(text)
		case p.DecimalComma:
			return nil, fmt.Errorf("%.64q is not a number with a decimal comma", text)
		case p.ThousandsComma && groupedNumber.MatchString(text):
			text = strings.ReplaceAll(text, ",", "")
		}
	}
	value, err := p.scalar(text, t)
	if err != nil && nullWord.MatchString(text) {
		err = fmt.Errorf("%w: if it means NULL, pass --null '%s'", mismatch(text, t), text)
	}
	return value, err
}

var (
	commaNumber    = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)
	groupedNumber  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
	toDecimalPoint = strings.NewReplacer(".", "", ",", ".")
	nullWord       = regexp.MustCompile(`(?i)^(null|nil|none|nan|#?n/?a|\\N|[-–—?.])$`)
	booleans       = map[string]bool{
		"true": true, "t": true, "yes": true, "y": true, "1": true,
		"false": false, "f": false, "no": false, "n": false, "0": false,
	}
	// specialDoubles are spelled as Java and the shell write them.
	specialDoubles = []string{"NaN", "Infinity", "-Infinity"}
)

func (p *parser) scalar(text string, t *pb.Type) (*pb.Value, error) {
	switch t.GetKind() {
	case pb.TypeKind_TYPE_KIND_STRING:
		return &pb.Value{Kind: &pb.Value_String_{String_: text}}, nil
	case pb.TypeKind_TYPE_KIND_BOOLEAN:
		if value, ok := booleans[strings.ToLower(text)]; ok {
			return &pb.Value{Kind: &pb.Value_Boolean{Boolean: value}}, nil
		}
		return nil, mismatch(text, t)
	case pb.TypeKind_TYPE_KIND_INT, pb.TypeKind_TYPE_KIND_BIGINT:
		return integer(text, t)
	case pb.TypeKind_TYPE_KIND_DOUBLE:
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || strings.ContainsAny(text, "_xX") || (math.IsNaN(f) || math.IsInf(f, 0)) && !slices.Contains(specialDoubles, text) {
			return nil, notANumber(text, t)
		}
		return &pb.Value{Kind: &pb.Value_Double{Double: f}}, nil
	case pb.TypeKind_TYPE_KIND_DECIMAL:
		n, err := decimal.Parse([]byte(text))
		if err != nil {
			return nil, notANumber(text, t)
		}
		return &pb.Value{Kind: &pb.Value_Decimal{Decimal: text}}, n.Store(p.vectorOf(t), 0, decimal.Exact)
	case pb.TypeKind_TYPE_KIND_DATE, pb.TypeKind_TYPE_KIND_TIMESTAMP:
		return p.instant(text, t)
	default:
		v := p.vectorOf(t)
		err := sqlvalue.ParseText([]byte(text), v, 0)
		return sqlvalue.ToProto(v, 0), err
	}
}

// integer also takes 12.0, as data frames write a column that has gaps. It refuses 12.000,
// which is twelve thousand to many, and 1.2E+15, which is how a spreadsheet drops digits.
func integer(text string, t *pb.Type) (*pb.Value, error) {
	bits := 64
	if t.GetKind() == pb.TypeKind_TYPE_KIND_INT {
		bits = 32
	}
	digits := text
	if whole, fraction, _ := strings.Cut(text, "."); fraction == "0" || fraction == "00" {
		digits = whole
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return nil, fmt.Errorf("%.64s is out of range for %s", text, types.FromProto(t))
	case err != nil:
		return nil, notANumber(text, t)
	}
	return &pb.Value{Kind: &pb.Value_Integer{Integer: n}}, nil
}

func notANumber(text string, t *pb.Type) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("%w: say what its comma means with --decimal-comma or --thousands-comma", mismatch(text, t))
	}
	return mismatch(text, t)
}

func (p *parser) instant(text string, t *pb.Type) (*pb.Value, error) {
	isDate := t.GetKind() == pb.TypeKind_TYPE_KIND_DATE
	var n int64
	var err error
	switch {
	case isDate && p.date != nil:
		n, err = p.date.ParseDate([]byte(text))
	case isDate:
		n, err = isoMillis(text)
		var timeOfDay int64
		if n, timeOfDay = sqlvalue.SplitDays(n); err != nil || timeOfDay != 0 {
			err = fmt.Errorf("%.64q is not a date such as 2031-04-25: for another form, pass a pattern such as --date-format dd/MM/yyyy", text)
		}
	case p.timestamp != nil:
		n, err = p.timestamp.ParseMillis([]byte(text), time.UTC)
	default:
		if n, err = isoMillis(text); err != nil {
			err = fmt.Errorf("%.64q is not a timestamp such as 2031-04-25T06:07:08Z: for another form, pass a pattern such as --timestamp-format 'dd/MM/yyyy HH:mm'", text)
		}
	}
	return p.temporal(n, t), err
}

// isoMillis reads a whole date with its year first, and then perhaps a time after a T or a space.
func isoMillis(text string) (int64, error) {
	iso := []byte(text)
	if len(iso) >= len(time.DateOnly) && iso[4] == '/' && iso[7] == '/' {
		iso[4], iso[7] = '-', '-'
	}
	if len(iso) < len(time.DateOnly) || iso[7] != '-' {
		return 0, strconv.ErrSyntax
	}
	return sqlvalue.ParseTimestamp(iso)
}

func (p *parser) temporal(n int64, t *pb.Type) *pb.Value {
	v := p.vectorOf(t)
	v.SetInt(0, n)
	return sqlvalue.ToProto(v, 0)
}
