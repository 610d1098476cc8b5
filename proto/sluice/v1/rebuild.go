package sluicev1

import "fmt"

// RebuildText says how far a query's rebuild has got. It is empty if there is none.
func RebuildText(query *QueryDescription) string {
	r := query.GetRebuild()
	text := ""
	switch r.GetStage() {
	case RebuildStatus_STAGE_CATCHING_UP:
		text = fmt.Sprintf("rebuilding: the new version has read %d offsets and has %d left", r.Read, r.Left)
		if r.Next.GetState() == QueryState_QUERY_STATE_STARTING { // The counts would miss some tasks.
			text = "rebuilding: the new version is starting"
		}
	case RebuildStatus_STAGE_SWITCHING:
		text = "rebuilding: switching to the new version"
	case RebuildStatus_STAGE_WRITING_DIFFERENCES:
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
