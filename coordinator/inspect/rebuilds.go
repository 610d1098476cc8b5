package inspect

import (
	"fmt"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// rebuildText says how far a query's rebuild has got. It is empty if there is none.
func rebuildText(query *pb.QueryDescription) string {
	r := query.GetRebuild()
	text := ""
	switch r.GetStage() {
	case pb.RebuildStatus_STAGE_CATCHING_UP:
		text = fmt.Sprintf("rebuilding: the new version has read %d offsets and has %d left", r.Read, r.Left)
	case pb.RebuildStatus_STAGE_SWITCHING:
		text = "rebuilding: switching to the new version"
	case pb.RebuildStatus_STAGE_WRITING_DIFFERENCES:
		text = "bringing the rows of its topic up to date"
	}
	if errors := r.GetNext().GetErrors(); len(errors) > 0 {
		return text + "; it is failing: " + errors[0]
	}
	if r.GetWaitsFor() != "" {
		return text + "; it waits for " + r.WaitsFor
	}
	return text
}
