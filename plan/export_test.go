package plan

// The tests of plans start from a bound query, so that they can set every option of package bind.
var (
	PlanPersistent  = planPersistent
	PlanReplacement = planReplacement
	PlanTransient   = planTransient
	PlanBatch       = planBatch
	PlanPull        = planPull
	PlanSourceTable = planSourceTable
)
