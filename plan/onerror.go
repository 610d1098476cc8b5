package plan

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-sql/sluice/plan/syntax"
	"github.com/sluice-sql/sluice/proto/plannode"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// The WITH properties that say what a query does with a record that it cannot process.
const (
	onError         = "ON_ERROR"
	deadLetterTopic = "DEAD_LETTER_TOPIC"
)

// applyErrorPolicy lets a WITH list override the session's settings. It adds a missing dead-letter topic to the change.
func (c *compiler) applyErrorPolicy(ctx context.Context, settings *pb.QuerySettings, with withList, sources []*pb.Source, sink *pb.Source, change *Change) (err error) {
	if writers := c.deadLetterWriters(sink.GetTopic().GetName()); len(writers) > 0 {
		return syntax.Errorf(with.at(nil, "KAFKA_TOPIC"), "the query cannot write topic %s, which takes the dead letters of query %s", sink.GetTopic().GetName(), writers[0].GetId()).
			Suggest("give its result another topic")
	}
	policy, topic := with.text(onError), with[deadLetterTopic]
	switch {
	case policy == "" && topic == nil:
		return nil
	case policy == "dead_letter" && topic == nil:
		settings.DeadLetters = &pb.DeadLetters{}
	case policy != "dead_letter" && policy != "" && topic != nil:
		return syntax.Errorf(topic, "%s = '%s' writes no dead letters", onError, policy).Suggest("remove %s or %s", onError, deadLetterTopic)
	}
	fail := policy == "fail"
	settings.FailOnError, settings.FailOnBadRecord, settings.FailOnBadTimestamp, settings.FailOnWriteError = fail, fail, fail, false
	settings.Discard = policy == "skip"
	if topic == nil {
		return nil
	}
	if err := c.checkDeadLetterTopic(topic, sources, sink); err != nil {
		return err
	}
	settings.DeadLetters, err = c.resolveDeadLetterTopic(ctx, topic, int32(with.number("REPLICAS")), change)
	return err
}

func (c *compiler) checkDeadLetterTopic(p *syntax.Property, sources []*pb.Source, sink *pb.Source) error {
	name := p.Value.Text
	if err := checkTopicName(p.Value, name); err != nil {
		return err
	}
	refuse := func(why string) error {
		return syntax.Errorf(p.Value, "topic %s cannot take the dead letters: %s", name, why).
			Suggest("give them a topic of their own, such as '%s_dead_letters'", sink.GetTopic().GetName())
	}
	isRead := func(topic string) bool {
		return slices.ContainsFunc(sources, func(s *pb.Source) bool { return s.GetTopic().GetName() == topic })
	}
	switch {
	case isRead(name):
		return refuse("the query reads it, so each would fail again without end")
	case slices.ContainsFunc(c.passedOnTo(name), isRead):
		return refuse("they could come back to this query as the dead letters of those that read it")
	case sink.GetTopic().GetName() == name:
		return refuse("the query writes its result there")
	case strings.HasPrefix(name, internalPrefix):
		return refuse("Sluice keeps such names for itself")
	}
	writers := c.queriesWhere(func(q *pb.Query) bool { return c.catalog.GetSources()[q.GetSink()].GetTopic().GetName() == name })
	if len(writers) > 0 {
		return refuse("query " + writers[0].GetId() + " writes its result there")
	}
	return nil
}

func (c *compiler) resolveDeadLetterTopic(ctx context.Context, p *syntax.Property, replicas int32, change *Change) (*pb.DeadLetters, error) {
	name := p.Value.Text
	info, err := c.describeTopic(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case info == nil:
		info = &TopicInfo{Partitions: 1}
		change.CreateTopics = append(change.CreateTopics, NewTopic{
			Name: name, Partitions: info.Partitions, Replicas: replicas,
			Configs: map[string]string{"cleanup.policy": "delete", "retention.ms": strconv.Itoa(retainForEver)},
		})
	case info.Compacted:
		return nil, syntax.Errorf(p.Value, "topic %s is compacted, so it would lose dead letters that share a key and refuse those without one", name).
			Suggest("name a new topic, or one with cleanup.policy=delete")
	}
	return &pb.DeadLetters{Topic: name, Partitions: info.Partitions}, nil
}

// flow is a query's path from a topic that it reads to one that it writes.
type flow struct {
	query, from, to string
	letters         bool
}

func flowsOf(query *pb.Query, sink *pb.Source) (flows []flow) {
	for _, node := range plannode.Scans(query.GetPlan()) {
		from := node.GetScan().GetTopic().GetName()
		if sink != nil {
			flows = append(flows, flow{query.GetId(), from, sink.GetTopic().GetName(), false})
		}
		if letters := query.GetPlan().GetSettings().GetDeadLetters(); letters.GetTopic() != "" {
			flows = append(flows, flow{query.GetId(), from, letters.GetTopic(), true})
		}
	}
	return flows
}

func (c *compiler) flows() (flows []flow) {
	for _, query := range c.queriesWhere(func(*pb.Query) bool { return true }) {
		flows = append(flows, flowsOf(query, c.catalog.GetSources()[query.GetSink()])...)
	}
	return flows
}

// reach returns a topic, and those that the flows can take its records to.
func reach(topic string, flows []flow) []string {
	reached := []string{topic}
	for i := 0; i < len(reached); i++ {
		for _, f := range flows {
			if f.from == reached[i] && !slices.Contains(reached, f.to) {
				reached = append(reached, f.to)
			}
		}
	}
	return reached
}

// passedOnTo returns a topic, and those that its records can reach as dead letters.
func (c *compiler) passedOnTo(topic string) []string {
	return reach(topic, slices.DeleteFunc(c.flows(), func(f flow) bool { return !f.letters }))
}

// warnOfLetterLoop is for the change's query if results lead dead letters back to where they were made.
// That is no error, since it is also how letters are mended and tried again.
func (c *compiler) warnOfLetterLoop(change *Change, sink *pb.Source) {
	query := change.Catalog.PutQueries[0]
	others := slices.DeleteFunc(c.flows(), func(f flow) bool { return f.query == query.GetId() })
	all := slices.Concat(others, flowsOf(query, sink))
	for _, f := range all {
		if f.letters && slices.Contains(reach(f.to, all), f.from) && (f.query == query.GetId() || !slices.Contains(reach(f.to, others), f.from)) {
			change.warn("the dead letters of query %s can come back to it through topic %s, so a record that fails each time goes round without end: mend or filter such records on the way", f.query, f.from)
			return
		}
	}
}

// deadLetterWriters returns the queries that send their dead letters to a topic.
func (c *compiler) deadLetterWriters(topic string) []*pb.Query {
	return c.queriesWhere(func(q *pb.Query) bool { return q.GetPlan().GetSettings().GetDeadLetters().GetTopic() == topic })
}

// sameSettings reports whether a stored plan has the settings. Version 1 had no Discard, and
// by default stopped at a row that it could not write.
func sameSettings(old *pb.Plan, settings *pb.QuerySettings) bool {
	if old.GetVersion() == 1 {
		settings = proto.CloneOf(settings)
		settings.Discard = old.GetSettings().GetDiscard()
		settings.FailOnWriteError = settings.FailOnWriteError || old.GetSettings().GetFailOnWriteError()
	}
	return proto.Equal(old.GetSettings(), settings)
}
