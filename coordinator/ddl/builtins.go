package ddl

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sluice-sql/sluice/coordinator/compile"
	"github.com/sluice-sql/sluice/coordinator/metastore"
	"github.com/sluice-sql/sluice/internal/data/deadletter"
	"github.com/sluice-sql/sluice/internal/kafka"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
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
  QUERY STRING, REASON STRING, SOURCE STRUCT<"TOPIC" STRING, PARTITION INT, OFFSET BIGINT>
) WITH (KAFKA_TOPIC = %s, VALUE_FORMAT = 'JSON');`

// createBuiltIns adds the stream of dead letters, and in a new cluster the processing log, which a user may drop for good.
func (c *Catalog) createBuiltIns(ctx context.Context, state *metastore.State) error {
	letters := c.names.DeadLetterTopic()
	letters.Replicas = cmp.Or(c.replicas, kafka.InternalReplicas)
	change := &plan.Change{Catalog: &pb.CatalogChange{BaseRevision: state.Catalog.Revision}}
	add := func(topic kafka.TopicSpec, sql string) error {
		if _, err := c.kafka.CreateTopic(ctx, topic); err != nil {
			return err
		}
		parsed, err := syntax.Parse(sql, nil)
		if err != nil {
			return err
		}
		action, err := c.compiler.Compile(ctx, compile.Statement{Statement: parsed}, state)
		if created, ok := action.(*plan.Change); ok && err == nil {
			change.Catalog.PutSources = append(change.Catalog.PutSources, created.Catalog.PutSources...)
		}
		return err
	}
	err := add(letters, deadletter.CreateStream(letters.Name))
	if log := c.names.ProcessingLog(); err == nil && state.Catalog.Revision == 0 {
		err = add(kafka.TopicSpec{Name: log, Partitions: 1}, fmt.Sprintf(processingLogSQL, syntax.QuoteString(log)))
	}
	if err == nil {
		_, err = c.Commit(ctx, fmt.Append(nil, letters.Name, state.Catalog.Revision), "", change)
	}
	return err
}
