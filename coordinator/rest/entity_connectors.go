package rest

import (
	"github.com/sluice-sql/sluice/coordinator/connect"
	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func describeConnectors(statement syntax.Statement, connectors []*pb.ConnectorDescription) (string, object) {
	if _, ok := statement.(*syntax.Show); ok {
		return "connector_list", object{"connectors", lists.Map(connectors, func(c *pb.ConnectorDescription) object {
			return object{"name", c.Name, "type", c.Type, "className", c.ClassName, "state", connect.Summary(c)}
		})}
	}
	c := connectors[0]
	switch statement.(type) {
	case *syntax.DropConnector:
		return "drop_connector", object{"connectorName", c.Name}
	case *syntax.DescribeConnector:
		tasks := lists.Map(c.Tasks, func(task *pb.ConnectorDescription_Status) object {
			return append(object{"id", task.Task}, connectorStatus(task)...)
		})
		return "connector_description", object{
			"connectorClass", c.ClassName,
			"status", object{"name", c.Name, "connector", connectorStatus(c.Status), "tasks", tasks, "type", c.Type},
			"sources", lists.Map(c.Sources, func(d *pb.SourceDescription) object { return describeSource(d, false) }),
			"topics", list(c.Topics),
		}
	default:
		tasks := lists.Map(c.Tasks, func(task *pb.ConnectorDescription_Status) object {
			return object{"connector", c.Name, "task", task.Task}
		})
		return "connector_info", object{"info", object{"name", c.Name, "config", c.Settings, "tasks", tasks, "type", c.Type}}
	}
}

func connectorStatus(s *pb.ConnectorDescription_Status) object {
	return object{"state", s.GetState(), "worker_id", s.GetWorker(), "trace", orNull(s.GetTrace())}
}
