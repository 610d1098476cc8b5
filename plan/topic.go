package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/sluice-sql/sluice/plan/syntax"
)

const (
	defaultRetentionMs = 7 * 24 * 60 * 60 * 1000
	retainForEver      = -1
)

var topicNamePattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func checkTopicName(at syntax.Node, name string) error {
	if !topicNamePattern.MatchString(name) || name == "." || name == ".." {
		return syntax.Errorf(at, "Kafka does not allow the topic name %s", syntax.QuoteString(name)).
			Suggest("use 1 to 249 letters, digits, dots, dashes and underscores")
	}
	return nil
}

func (c *compiler) describeTopic(ctx context.Context, name string) (*TopicInfo, error) {
	info, err := c.env.DescribeTopic(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot describe topic %s: %w", name, err)
	}
	return info, nil
}

// resolveTopic checks the statement against its topic, or asks for a missing one to be created.
func (d *definition) resolveTopic(ctx context.Context, defaults *TopicInfo) error {
	topic, retention := d.source.GetTopic(), d.with["RETENTION_MS"]
	if retention != nil && d.source.GetTable() && topic.GetWindow() == nil {
		return syntax.Errorf(retention, "RETENTION_MS would delete rows that are still current, so a table without windows cannot have it").
			Suggest("to expire rows, write TTL = '7 DAYS' or the like")
	}
	info, err := d.describeTopic(ctx, topic.GetName())
	if err != nil {
		return err
	}
	if info == nil {
		return d.createTopic(defaults)
	}
	for _, fixed := range []struct {
		property, what string
		actual         int32
	}{{"PARTITIONS", "partition", info.Partitions}, {"REPLICAS", "replica", info.Replicas}} {
		p, asked := d.with[fixed.property], d.with.number(fixed.property)
		// A file that is applied again must not fail because its topic has since been enlarged.
		grown := d.declaring && d.replaced != nil && int64(fixed.actual) > asked
		if p != nil && fixed.actual != 0 && asked != int64(fixed.actual) && !grown {
			return syntax.Errorf(p, "topic %s already exists with a %s count of %d, not %s", topic.GetName(), fixed.what, fixed.actual, p.Value.Text).
				Suggest("remove %s to use the topic as it is", fixed.property)
		}
	}
	if retention != nil && info.RetentionMs != 0 && info.RetentionMs != d.retention(defaults) {
		d.change.warn("topic %s already exists, and keeps its retention of %d ms", topic.GetName(), info.RetentionMs)
	}
	topic.Partitions = info.Partitions
	return nil
}

func (d *definition) createTopic(defaults *TopicInfo) error {
	topic := d.source.GetTopic()
	if topic.Partitions = cmp.Or(int32(d.with.number("PARTITIONS")), defaults.Partitions); topic.GetPartitions() == 0 {
		return syntax.Errorf(d.with["KAFKA_TOPIC"], "topic %s does not exist", topic.GetName()).
			Suggest("check its spelling and case with SHOW TOPICS, or add PARTITIONS = n to create it")
	}
	configs := map[string]string{"cleanup.policy": "delete", "retention.ms": strconv.FormatInt(d.retention(defaults), 10)}
	if expires := topic.GetWindow() != nil && (d.statement.As != nil || d.with["RETENTION_MS"] != nil); d.source.GetTable() && expires {
		configs["cleanup.policy"] = "compact,delete"
	} else if d.source.GetTable() {
		configs = map[string]string{"cleanup.policy": "compact"}
	}
	d.change.CreateTopics = []NewTopic{{
		Name:       topic.GetName(),
		Partitions: topic.GetPartitions(),
		Replicas:   cmp.Or(int32(d.with.number("REPLICAS")), defaults.Replicas),
		Configs:    configs,
	}}
	return nil
}

// retention is never shorter than that of the query's windows.
func (d *definition) retention(defaults *TopicInfo) int64 {
	millis := cmp.Or(defaults.RetentionMs, defaultRetentionMs)
	if d.with["RETENTION_MS"] != nil {
		millis = d.with.number("RETENTION_MS")
	}
	if millis == retainForEver {
		return millis
	}
	return max(millis, d.source.GetTopic().GetWindow().GetRetentionMs())
}
