package sluicev1

// ActionText names the action of a step in words.
func ActionText(action ApplyStep_Action) string {
	return map[ApplyStep_Action]string{
		ApplyStep_ACTION_CREATE: "create", ApplyStep_ACTION_IN_PLACE: "change in place", ApplyStep_ACTION_REBUILD: "rebuild",
		ApplyStep_ACTION_UNCHANGED: "unchanged", ApplyStep_ACTION_DROP: "drop",
	}[action]
}
