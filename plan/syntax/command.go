package syntax

import "strings"

// CommandID names a statement that changes the catalog as ksqlDB does: kind/entity/action.
// It is empty for any other.
func CommandID(statement Statement) string {
	id := func(kind SourceKind, entity, action string) string {
		return strings.ToLower(string(kind)) + "/" + entity + "/" + action
	}
	switch s := statement.(type) {
	case *CreateSource:
		return id(s.Kind, "`"+s.Name.Value+"`", "create")
	case *InsertSelect:
		return id(Stream, "`"+s.Target.Value+"`", "create")
	case *AlterSource:
		return id(s.Kind, s.Name.Value, "alter")
	case *DropSource:
		return id(s.Kind, s.Name.Value, "drop")
	case *CreateView:
		return "view/" + s.Name.Value + "/create"
	case *DropView:
		return "view/" + s.Name.Value + "/drop"
	case *CreateFunction:
		return "function/" + s.Name.Value + "/create"
	case *DropFunction:
		return "function/" + s.Name.Value + "/drop"
	case *CreateType:
		return "type/" + s.Name.Value + "/create"
	case *DropType:
		return "type/" + s.Name.Value + "/drop"
	case *ControlQuery:
		query := s.ID.Value
		if s.All {
			query = "ALL"
		}
		return strings.ToLower(string(s.Verb)) + "/" + query + "/execute"
	case *Rebuild:
		if s.Cancel {
			return "rebuild/" + s.ID.Value + "/cancel"
		}
		return "rebuild/" + s.ID.Value + "/execute"
	case *Set:
		if s.System {
			return "cluster/" + s.Name.Value + "/alter"
		}
	}
	return ""
}
