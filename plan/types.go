package plan

import (
	"github.com/sluice-sql/sluice/plan/bind"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (c *compiler) createType(s *syntax.CreateType) (*Change, error) {
	name := syntax.Format(s.Name)
	switch exists := c.catalog.GetTypes()[s.Name.Value] != nil; {
	case bind.IsPrimitive(s.Name.Value):
		return nil, syntax.Errorf(s.Name, "%s is a built-in type", name).Suggest("choose another name")
	case exists && s.IfNotExists:
		return nothingToDo("There is already a type %s", name), nil
	case exists:
		return nil, syntax.Errorf(s.Name, "type %s already exists", name).Suggest("drop it first, or write IF NOT EXISTS")
	}
	t, err := bind.Type(s.Type, c.catalog)
	if err != nil {
		return nil, err
	}
	change := c.newChange()
	change.Catalog.PutTypes, change.Message = map[string]*pb.Type{s.Name.Value: t.Proto()}, "Created type "+name
	return change, nil
}

// dropType needs no check for users: a type is expanded where it is used.
func (c *compiler) dropType(s *syntax.DropType) (*Change, error) {
	name := syntax.Format(s.Name)
	switch missing := c.catalog.GetTypes()[s.Name.Value] == nil; {
	case missing && s.IfExists:
		return nothingToDo("There is no type %s", name), nil
	case missing:
		return nil, suggestName(syntax.Errorf(s.Name, "there is no type named %s", name), s.Name.Value, sortedKeys(c.catalog.GetTypes()))
	}
	change := c.newChange()
	change.Catalog.DropTypes, change.Message = []string{s.Name.Value}, "Dropped type "+name
	return change, nil
}
