package testcase

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/format"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const doubleTolerance, roundingTolerance = 1e-6, 1e-12

// Matcher compares an expected JSON value with a written one. Its errors give the path of the difference.
type Matcher struct {
	// AnyScale lets decimals match by value alone.
	AnyScale bool
	// AnyOrder lets large doubles differ in their last digits, as they do when rows are added up in another order.
	AnyOrder bool
}

func (m Matcher) part(path string, serde *pb.Serde, wantText, gotText json.RawMessage) error {
	var want, got any
	if len(wantText) > 0 {
		if err := DecodeStrictly(string(wantText), &want); err != nil {
			return err
		}
	}
	if err := DecodeStrictly(string(gotText), &got); err != nil {
		return err
	}
	t := types.Struct(types.FieldsFromProto(serde.GetColumns())...)
	_, isRecord := got.(map[string]any)
	if len(t.Fields) == 1 && (serde.Unwrapped && format.CanWrap(serde.Format) || !isRecord) {
		t = t.Fields[0].Type
	}
	return m.Value(path, t, want, got)
}

// Value compares by t, which is types.Null where the written schema has more than the columns.
func (m Matcher) Value(path string, t *types.Type, want, got any) error {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok && len(got) == len(want) {
			return m.members(path, t, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				if err := m.Value(fmt.Sprintf("%s[%d]", path, i), memberType(t, ""), want[i], got[i]); err != nil {
					return err
				}
			}
			return nil
		}
	default:
		if m.scalar(t, want, got) {
			return nil
		}
	}
	return fmt.Errorf("%s", path)
}

func (m Matcher) members(path string, t *types.Type, want, got map[string]any) error {
	got = maps.Clone(got)
	for _, name := range slices.Sorted(maps.Keys(want)) {
		written := name
		if _, exact := got[name]; !exact {
			written = strings.ToUpper(name)
		}
		member, found := got[written]
		// As in ksqlDB's runner, a member that was not written reads as NULL. A map has no such entries.
		if !found && (want[name] != nil || t.Kind == types.KindMap) {
			return fmt.Errorf("%s.%s", path, name)
		}
		// Each written member may answer for one expected name only.
		delete(got, written)
		if err := m.Value(path+"."+name, memberType(t, written), want[name], member); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if got[name] != nil {
			return fmt.Errorf("%s.%s", path, name)
		}
	}
	return nil
}

func memberType(t *types.Type, name string) *types.Type {
	if t.Elem != nil {
		return t.Elem
	}
	for _, candidate := range []string{name, strings.ToUpper(name)} {
		if i := t.FieldIndex(candidate); i >= 0 {
			return t.Fields[i].Type
		}
	}
	return types.Null
}

func (m Matcher) scalar(t *types.Type, want, got any) bool {
	number, written := got.(json.Number)
	if !written {
		return want == got
	}
	_, isNumber := want.(json.Number)
	_, isText := want.(string)
	return (isNumber || isText && t.Kind == types.KindDecimal) && m.number(t, fmt.Sprint(want), string(number))
}

func (m Matcher) number(t *types.Type, want, got string) bool {
	if t.Kind == types.KindDouble || t.Kind == types.KindNull && strings.ContainsAny(got, ".eE") {
		w, errWant := strconv.ParseFloat(want, 64)
		g, errGot := strconv.ParseFloat(got, 64)
		near := math.Abs(w-g) <= doubleTolerance || m.AnyOrder && math.Abs(1-g/w) <= roundingTolerance
		return errWant == nil && errGot == nil && near
	}
	w, okWant := new(big.Rat).SetString(want)
	g, okGot := new(big.Rat).SetString(got)
	return okWant && okGot && w.Cmp(g) == 0 && (t.Kind != types.KindDecimal || m.AnyScale || scaleOf(want) == scaleOf(got))
}

func scaleOf(number string) int {
	digits, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	_, fraction, _ := strings.Cut(digits, ".")
	shift, _ := strconv.Atoi(exponent)
	return len(fraction) - shift
}
