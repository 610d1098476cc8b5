package worker_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-sql/sluice/internal/kafka/kafkatest"
)

func TestRefusalsThatNoSettingForetoldAreDeadLetters(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	broker.ControlKey(int16(kmsg.DescribeConfigs), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, true
	})
	c := newClusterOn(t, broker.ListenAddrs())
	c.createTopic(c.expand("#copied"), 2, map[string]*string{"max.message.bytes": kadm.StringPtr("500")})
	query, m := c.start(events+copyEvents), c.join(oneExecutor)
	const refused = 60
	var all, taken []string
	for i := range refused {
		large := ""
		// Each is smaller than the last, so none shows that the next is too large.
		for range 100 - i {
			large += rand.Text()
		}
		taken = append(taken, fmt.Sprintf(`a {"KIND":"%d"}`, i))
		all = append(all, fmt.Sprintf(`a {"KIND":%q}`, large), taken[i])
	}
	c.produce("#events", all...)
	c.assign(m, tasksOf(query), nil)
	c.expect("#copied", taken...)
	require.Len(t, kafkatest.Consume(t, c.settings.Brokers, c.names.DeadLetters(), refused), refused)
	c.eventually(func(t *assert.CollectT) {
		var counted int64
		for _, task := range c.reportOf(m).Tasks {
			counted += task.Drops["unwritable"]
		}
		require.EqualValues(t, refused, counted)
	})
}
