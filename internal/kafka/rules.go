package kafka

import (
	"context"
	"errors"
	"maps"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/record"
)

// The settings of a topic that bound its records' times. Kafka 3.6 added the first two, and 4.0 removed the third.
const (
	aheadSetting      = "message.timestamp.after.max.ms"
	behindSetting     = "message.timestamp.before.max.ms"
	differenceSetting = "message.timestamp.difference.max.ms"
)

const (
	// A topic's settings are read again once they are this old.
	rulesFreshFor = time.Second
	rulesTimeout  = 2 * time.Second
	// What refusals have taught is forgotten after this long without another, since the broker may have changed its mind.
	refusalsKeptFor = 10 * time.Minute
	// maxRefusals bounds the refused records that are remembered for a topic.
	maxRefusals = 1 << 20
)

// TopicRules knows which records topics take, from their settings and from what they have refused. It is safe to share.
type TopicRules struct {
	Client *AuxClient
	// topics maps names to *knownRules.
	topics sync.Map
}

type knownRules struct {
	mu sync.Mutex
	// configured follows from the settings. taught adds to that what refusals have shown, until taughtUntil.
	settings            map[string]string
	configured, taught  record.Rules
	readAt, taughtUntil time.Time
}

func (t *TopicRules) known(topic string) *knownRules {
	known, _ := t.topics.LoadOrStore(topic, new(knownRules))
	return known.(*knownRules)
}

// Of returns a topic's rules, and may ask Kafka for them. A topic whose settings cannot be read takes all records until it refuses one.
func (t *TopicRules) Of(ctx context.Context, topic string) record.Rules {
	k := t.known(topic)
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.readAt) > rulesFreshFor {
		k.read(ctx, t.Client, topic)
	}
	return k.current()
}

func (k *knownRules) current() record.Rules {
	if time.Now().Before(k.taughtUntil) {
		return k.taught
	}
	k.taught = record.Rules{}
	return k.configured
}

func (k *knownRules) read(ctx context.Context, client *AuxClient, topic string) {
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	if settings, err := client.router.topicSettings(ctx, topic); err == nil && !maps.Equal(settings, k.settings) {
		k.settings, k.configured, k.taughtUntil = settings, rulesOf(settings), time.Time{}
	}
	k.readAt = time.Now()
}

func (r *router) topicSettings(ctx context.Context, topic string) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	broker, _, err := r.anyBroker(ctx)
	if err != nil {
		return nil, err
	}
	described, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, resource := range described.Resources {
		err = errors.Join(err, kerr.ErrorForCode(resource.ErrorCode))
		for _, setting := range resource.Configs {
			if setting.Value != nil {
				settings[setting.Name] = *setting.Value
			}
		}
	}
	return settings, err
}

func rulesOf(settings map[string]string) record.Rules {
	bound := func(name string) *int64 {
		for _, name := range []string{name, differenceSetting} {
			if ms, err := strconv.ParseInt(settings[name], 10, 64); err == nil && ms < math.MaxInt64 {
				return &ms
			}
		}
		return nil
	}
	rules := record.Rules{NeedsKey: strings.Contains(settings["cleanup.policy"], "compact")}
	rules.BatchBytes, _ = strconv.Atoi(settings["max.message.bytes"])
	if settings["message.timestamp.type"] != "LogAppendTime" {
		rules.AheadMs, rules.BehindMs = bound(aheadSetting), bound(behindSetting)
	}
	return rules
}

// Learn changes a topic's rules so that they refuse the records, and others like them.
func (t *TopicRules) Learn(ctx context.Context, refused *RefusedError) {
	for topic, refusals := range refused.byTopic {
		k := t.known(topic)
		k.mu.Lock()
		k.read(ctx, t.Client, topic)
		k.learn(refusals, time.Now())
		k.mu.Unlock()
	}
}

func (k *knownRules) learn(refusals []refusal, now time.Time) {
	rules, exact := k.current(), map[uint64]error{}
	if len(rules.Refused) < maxRefusals {
		maps.Copy(exact, rules.Refused)
	}
	tighten := func(bound **int64, to int64) {
		if *bound == nil || to < **bound {
			*bound = &to
		}
	}
	for _, r := range refusals {
		switch ahead := r.time - now.UnixMilli(); {
		case isAny(r.err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
			rules.BatchBytes = min(rules.MaxSize(), r.size-1) + record.FramingBytes
		case errors.Is(r.err, kerr.InvalidTimestamp):
			// The bounds move with the clock, and must not let this time through at the next attempt.
			exact[record.Fingerprint(&record.Record{Time: r.time})] = r.err
			if ahead > 0 {
				tighten(&rules.AheadMs, ahead)
			} else if -ahead > commitTimeout.Milliseconds() {
				// A time that is nearer may have been ahead when the broker saw it.
				tighten(&rules.BehindMs, -ahead)
			}
		case r.nullKey && k.settings == nil:
			rules.NeedsKey = true
		default:
			exact[r.fingerprint] = r.err
		}
	}
	if len(exact) > 0 {
		rules.Refused = exact
	}
	k.taught, k.taughtUntil = rules, now.Add(refusalsKeptFor)
}
