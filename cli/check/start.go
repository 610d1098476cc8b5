package check

import (
	"slices"

	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const offsetReset = "auto.offset.reset"

// startDifference points out a new table whose query reads a stream, and is not told where to start.
func (c *Checker) startDifference(statement syntax.Statement, query *pb.Query) []string {
	create, ok := statement.(*syntax.CreateSource)
	if !ok || create.Kind != syntax.Table || c.catalog.GetQueries()[query.Id] != nil {
		return nil
	}
	if query.Properties[offsetReset] != "" || c.catalog.GetProperties()[offsetReset] != "" {
		return nil
	}
	for _, property := range []string{"START_TIMESTAMP", "START_OFFSETS", "START_GROUP"} {
		if hasProperty(create, property) {
			return nil
		}
	}
	stream := slices.IndexFunc(query.Sources, func(name string) bool { return name != create.Name.Value && !c.catalog.GetSources()[name].GetTable() })
	if stream < 0 {
		return nil
	}
	return []string{syntax.QuoteName(query.Sources[stream]) + ": it is read from its beginning, where ksqlDB starts at its end; write START_OFFSETS = '*:latest' to keep that"}
}
