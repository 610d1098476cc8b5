package rest

import (
	"cmp"
	"maps"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// queryStates are those that ksqlDB's clients know. To them, a query that is starting or restoring runs.
var queryStates = map[pb.QueryState]string{
	pb.QueryState_QUERY_STATE_STARTING:     "RUNNING",
	pb.QueryState_QUERY_STATE_RESTORING:    "RUNNING",
	pb.QueryState_QUERY_STATE_RUNNING:      "RUNNING",
	pb.QueryState_QUERY_STATE_PAUSED:       "PAUSED",
	pb.QueryState_QUERY_STATE_ERROR:        "ERROR",
	pb.QueryState_QUERY_STATE_UNRESPONSIVE: "UNRESPONSIVE",
}

func describeQueries(show *syntax.Show, queries []*pb.QueryDescription) (string, object) {
	switch {
	case show == nil:
		return "queryDescription", object{"queryDescription", describeQuery(queries[0])}
	case show.Extended:
		return "query_descriptions", object{"queryDescriptions", lists.Map(queries, describeQuery)}
	default:
		return "queries", object{"queries", lists.Map(queries, listQuery)}
	}
}

func queryType(q *pb.QueryDescription) string {
	if q.Push {
		return "PUSH"
	}
	return "PERSISTENT"
}

// atMostOne lists a name unless it is empty.
func atMostOne(name string) []string {
	if name == "" {
		return []string{}
	}
	return []string{name}
}

func listQuery(q *pb.QueryDescription) object {
	state := queryStates[q.State]
	return object{
		"queryString", q.Statement, "sinks", atMostOne(q.Sink), "sinkKafkaTopics", atMostOne(q.SinkTopic),
		"id", q.Id, "statusCount", object{state, 1}, "queryType", queryType(q), "state", state,
	}
}

func describeQuery(q *pb.QueryDescription) object {
	properties, hosts := map[string]string{}, map[string]string{}
	maps.Copy(properties, q.Properties)
	for _, task := range q.Tasks {
		if known := hosts[task.Worker]; task.Worker != "" && cmp.Or(known, "RUNNING") == "RUNNING" {
			hosts[task.Worker] = queryStates[task.State]
		}
	}
	errors := lists.Map(q.Errors, func(text string) object { return object{"timestamp", 0, "errorMessage", text, "type", "UNKNOWN"} })
	return object{
		"id", q.Id, "statementText", q.Statement, "windowType", windowType(q.Window), "fields", lists.Map(q.Columns, describeField),
		"sources", list(q.Sources), "sinks", atMostOne(q.Sink), "topology", q.Plan, "executionPlan", q.Plan,
		"overriddenProperties", properties, "ksqlHostQueryStatus", hosts, "queryType", queryType(q), "queryErrors", errors,
		"tasksMetadata", none{}, "state", orNull(queryStates[q.State]), "consumerGroupId", q.ConsumerGroup,
	}
}
