package bind

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/types"
	"github.com/sluice-sql/sluice/internal/eval/expr"
	"github.com/sluice-sql/sluice/internal/format"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (it item) isHeader() bool { return it.at != nil && it.at.Header != nil }

// Header checks an item that has AS HEADER, given its bound value and the headers before it. It returns the value in the type to write.
func Header(at *syntax.SelectItem, value *pb.Expr, earlier []*pb.SinkHeader) (*pb.SinkHeader, *pb.Expr, error) {
	header, t, name := &pb.SinkHeader{Key: at.Header.Key, All: at.Header.All}, expr.TypeOf(value), syntax.Format(at.Header)
	switch {
	case format.IsReservedHeader(header.Key):
		return nil, nil, syntax.Errorf(at.Header, "%s cannot be written, since it tells readers what the record is", name)
	case slices.ContainsFunc(earlier, func(h *pb.SinkHeader) bool { return h.Key == header.Key && h.All == header.All }):
		return nil, nil, syntax.Errorf(at.Header, "%s is written twice", name).Suggest("for a repeated key, use HEADER(*)")
	case !header.All && (t.Kind == types.KindString || t.Kind == types.KindBytes):
		return header, value, nil
	case !header.All && t.Kind != types.KindNull:
		return nil, nil, syntax.Errorf(at.Expr, "a header is a STRING or BYTES, not %s", t).Suggest("write CAST(%s AS STRING)", syntax.Format(at.Expr))
	case header.All && t.Kind != types.KindNull && !holdsHeaders(t):
		return nil, nil, syntax.Errorf(at.Expr, "HEADER(*) takes an %s, not %s", types.Headers, t)
	case t.Kind != types.KindNull:
		return header, value, nil
	}
	if t = types.Bytes; header.All {
		t = types.Headers
	}
	value, err := expr.Coerce(value, t)
	return header, value, err
}

// holdsHeaders takes an array of pairs under any names, with text or bytes as their values.
func holdsHeaders(t *types.Type) bool {
	if t.Kind != types.KindArray || len(t.Elem.Fields) != 2 {
		return false
	}
	key, value := t.Elem.Fields[0].Type.Kind, t.Elem.Fields[1].Type.Kind
	return key == types.KindString && (value == types.KindString || value == types.KindBytes)
}

// checkHeaderPlaces refuses AS HEADER where the value would not become that header.
func checkHeaderPlaces(branches []body, outermost bool) error {
	for _, branch := range branches {
		for i, it := range branch.items {
			switch {
			case !it.isHeader():
			case !outermost:
				return syntax.Errorf(it.at.Header, "a subquery writes no record, so it has no headers").Suggest("put AS HEADER in the outermost SELECT")
			case i >= len(branches[0].items) || branches[0].items[i].name != it.name:
				return syntax.Errorf(it.at.Header, "the first SELECT of a UNION ALL says which columns are headers, and does not have %s here", it.name)
			}
		}
	}
	return nil
}
