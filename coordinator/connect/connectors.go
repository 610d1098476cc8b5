package connect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// ClassSetting names a connector's class.
const ClassSetting = "connector.class"

type info struct {
	Name, Type string
	Config     map[string]string
	Tasks      []struct{ Task int32 }
}

type state struct {
	ID           int32
	State, Trace string
	Worker       string `json:"worker_id"`
}

type states struct {
	Connector state
	Tasks     []state
}

func describe(i info, s states) *pb.ConnectorDescription {
	secrets := secretsOf(i.Config)
	convert := func(s state) *pb.ConnectorDescription_Status {
		return &pb.ConnectorDescription_Status{State: cmp.Or(s.State, "UNASSIGNED"), Worker: s.Worker, Trace: secrets.scrub(s.Trace), Task: s.ID}
	}
	d := &pb.ConnectorDescription{Name: i.Name, Type: i.Type, ClassName: i.Config[ClassSetting], Settings: map[string]string{}, Status: convert(s.Connector)}
	for name, value := range i.Config {
		d.Settings[name] = Shown(name, value)
	}
	for _, task := range s.Tasks {
		d.Tasks = append(d.Tasks, convert(task))
	}
	return d
}

// Summary says in one line how a connector and its tasks are doing.
func Summary(d *pb.ConnectorDescription) string {
	running := 0
	for _, task := range d.Tasks {
		if task.State == "RUNNING" {
			running++
		}
	}
	state := d.Status.GetState()
	if state == "RUNNING" && running == 0 && len(d.Tasks) > 0 {
		state = "WARNING"
	}
	return fmt.Sprintf("%s (%d/%d tasks RUNNING)", state, running, len(d.Tasks))
}

// pathOf keeps a name to one segment of the path.
func pathOf(name string) (string, error) {
	if strings.Trim(name, ". ") == "" {
		return "", status.Errorf(codes.InvalidArgument, "%q cannot name a connector", name)
	}
	return "/connectors/" + url.PathEscape(name), nil
}

// Create starts a connector. If the name is taken, the code is AlreadyExists.
func (c *Client) Create(ctx context.Context, name string, settings map[string]string) (*pb.ConnectorDescription, error) {
	if _, err := pathOf(name); err != nil {
		return nil, err
	}
	var created info
	if err := c.call(ctx, http.MethodPost, "/connectors", map[string]any{"name": name, "config": settings}, &created); err != nil {
		return nil, status.Error(status.Code(err), secretsOf(settings).scrub(status.Convert(err).Message()))
	}
	var s states
	for _, task := range created.Tasks {
		s.Tasks = append(s.Tasks, state{ID: task.Task})
	}
	return describe(created, s), nil
}

// Drop deletes a connector. If there is none, the code is NotFound.
func (c *Client) Drop(ctx context.Context, name string) error {
	path, err := pathOf(name)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodDelete, path, nil, nil)
}

// List describes every connector, by name.
func (c *Client) List(ctx context.Context) ([]*pb.ConnectorDescription, error) {
	var all map[string]struct {
		Info   info
		Status states
	}
	err := c.call(ctx, http.MethodGet, "/connectors?expand=info&expand=status", nil, &all)
	var connectors []*pb.ConnectorDescription
	for _, name := range slices.Sorted(maps.Keys(all)) {
		connectors = append(connectors, describe(all[name].Info, all[name].Status))
	}
	return connectors, err
}

// Describe also gives the topics that a connector has used. If there is none, the code is NotFound.
func (c *Client) Describe(ctx context.Context, name string) (*pb.ConnectorDescription, error) {
	path, err := pathOf(name)
	var i info
	if err == nil {
		err = c.call(ctx, http.MethodGet, path, nil, &i)
	}
	if err != nil {
		return nil, err
	}
	// A connector that has just been created has no status yet.
	var s states
	if err := c.call(ctx, http.MethodGet, path+"/status", nil, &s); err != nil && status.Code(err) != codes.NotFound {
		return nil, err
	}
	// A cluster that does not track topics refuses to list them.
	var used map[string]struct{ Topics []string }
	if err := c.call(ctx, http.MethodGet, path+"/topics", nil, &used); status.Code(err) == codes.Unavailable {
		return nil, err
	}
	d := describe(i, s)
	d.Topics = slices.Sorted(slices.Values(used[name].Topics))
	return d, nil
}

// Plugins lists the connector classes that are installed.
func (c *Client) Plugins(ctx context.Context) ([]*pb.ConnectorPlugin, error) {
	var installed []struct{ Class, Type, Version string }
	err := c.call(ctx, http.MethodGet, "/connector-plugins", nil, &installed)
	var plugins []*pb.ConnectorPlugin
	for _, p := range installed {
		plugins = append(plugins, &pb.ConnectorPlugin{ClassName: p.Class, Type: p.Type, Version: p.Version})
	}
	return plugins, err
}
