package format

import (
	"github.com/sluice-sql/sluice/internal/data/types"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Growth says how the types of a serde's columns may grow, such that the records which its topic has keep their values.
// derived says that Sluice makes the topic's schemas from the columns.
func Growth(serde *pb.Serde, derived bool) types.Growth {
	f := serde.GetFormat()
	byPlace := f == pb.Format_FORMAT_PROTOBUF_NOSR || f == pb.Format_FORMAT_PROTOBUF && derived
	return types.Growth{ByPlace: byPlace, Number: func(from, to *types.Type) bool {
		switch {
		case f == pb.Format_FORMAT_KAFKA:
			return false
		case byPlace: // The field must keep its type on the wire. A decimal there has its own scale.
			return from.Kind == to.Kind || to == types.BigInt
		case serde.GetBase64Decimals(): // The scale is the column's.
			return from.StoredLike(to)
		}
		return true
	}}
}
