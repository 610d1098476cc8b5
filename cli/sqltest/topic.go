package sqltest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
)

// prepareTopics makes the topic of a plain CREATE exist, as it would on a broker. The case's
// other topics come before its first query, so schemas get their ids in the order of use.
// Partition counts are only metadata here: every record goes through partition 0, but in a rerun.
func (e *engine) prepareTopics(statement syntax.Statement) (err error) {
	declared := testcase.DeclaredBy(statement)
	name, partitions, needsAll := declared.Name, declared.Partitions, declared.Name == "" || declared.SchemaIDs
	e.shapesTopic = partitions != 0
	e.listed = slices.DeleteFunc(e.listed, func(t testcase.Topic) bool {
		if t.Name != name && !needsAll && t.KeySchemaID == 0 && t.ValueSchemaID == 0 {
			return false
		}
		e.topics[t.Name] = &topic{info: plan.TopicInfo{Partitions: t.Partitions, Replicas: t.Replicas}}
		if problem := t.Register(e.registry.Memory); problem != nil {
			err = fmt.Errorf("topic %s: %w", t.Name, problem)
		}
		return true
	})
	if t := e.topics[name]; t != nil {
		t.info.Partitions = cmp.Or(t.info.Partitions, partitions, 1)
	} else if name != "" && partitions == 0 {
		e.topics[name] = &topic{info: plan.TopicInfo{Partitions: testcase.DefaultPartitions}}
	}
	return err
}
