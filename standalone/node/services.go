package node

import (
	"context"
	"math"
	"net/url"
	"strings"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/format/registry"
)

// ConnectRegistry sets Registry and RegistryURL from a comma-separated list of URLs, which may hold a password.
func (c *Config) ConnectRegistry(urls string) (err error) {
	if c.Registry, err = registry.Connect(urls, c.RegistryAuth); err != nil {
		return err
	}
	var public []string
	for address := range strings.SplitSeq(urls, ",") {
		if u, err := url.Parse(strings.TrimSpace(address)); err == nil {
			u.User = nil
			public = append(public, u.String())
		}
	}
	c.RegistryURL = strings.Join(public, ",")
	return nil
}

// Discover takes the Kafka brokers, and the schema registry unless one is set, from the
// coordinators. It waits for them until ctx ends. Credentials are never passed on this way.
func (c *Config) Discover(ctx context.Context, coordinators []string) error {
	c.Logger.Info("asking the coordinators where Kafka is", "coordinators", strings.Join(coordinators, ","))
	cluster, err := client.Connect(coordinators, client.WithRetryFor(math.MaxInt64), client.WithDialOptions(c.dialOptions()...))
	if err != nil {
		return err
	}
	defer cluster.Close()
	results, err := cluster.Exec(ctx, "SHOW PROPERTIES;")
	if err != nil {
		return err
	}
	for _, property := range results[0].GetProperties().GetProperties() {
		switch name, value := property.GetName(), property.GetValue(); {
		case name == "bootstrap.servers":
			c.Kafka.Brokers = strings.Split(value, ",")
		case name == "ksql.schema.registry.url" && value != "" && c.Registry == nil:
			err = c.ConnectRegistry(value)
		}
	}
	return err
}
