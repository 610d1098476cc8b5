package ddl

import (
	"context"
	"fmt"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
)

const processingLogSQL = `CREATE STREAM KSQL_PROCESSING_LOG (
  LOGGER STRING, LEVEL STRING, TIME BIGINT,
  MESSAGE STRUCT<
    TYPE INT,
    DESERIALIZATIONERROR STRUCT<TARGET STRING, ERRORMESSAGE STRING, RECORDB64 STRING, CAUSE ARRAY<STRING>, "topic" STRING>,
    RECORDPROCESSINGERROR STRUCT<ERRORMESSAGE STRING, RECORD STRING, CAUSE ARRAY<STRING>>,
    PRODUCTIONERROR STRUCT<ERRORMESSAGE STRING>,
    SERIALIZATIONERROR STRUCT<TARGET STRING, ERRORMESSAGE STRING, RECORD STRING, CAUSE ARRAY<STRING>, "topic" STRING>,
    KAFKASTREAMSTHREADERROR STRUCT<ERRORMESSAGE STRING, THREADNAME STRING, CAUSE ARRAY<STRING>>>,
  "QUERY" STRING, REASON STRING, SOURCE STRUCT<"TOPIC" STRING, PARTITION INT, OFFSET BIGINT>
) WITH (KAFKA_TOPIC = %s, VALUE_FORMAT = 'JSON');`

func (c *Catalog) createProcessingLog(ctx context.Context, state *metastore.State) error {
	topic := c.names.ProcessingLog()
	if _, err := c.kafka.CreateTopic(ctx, kafka.TopicSpec{Name: topic, Partitions: 1}); err != nil {
		return err
	}
	parsed, err := syntax.Parse(fmt.Sprintf(processingLogSQL, syntax.QuoteString(topic)), nil)
	if err != nil {
		return err
	}
	action, err := c.compiler.Compile(ctx, compile.Statement{Statement: parsed}, state)
	if change, ok := action.(*plan.Change); ok {
		_, err = c.Commit(ctx, []byte(topic), "", change)
	}
	return err
}
