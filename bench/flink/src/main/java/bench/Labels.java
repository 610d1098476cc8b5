package bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.functions.TableFunction;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.LongDeserializer;

/**
 * Looks keys up in the fixed table of Nexmark's q13, which it reads once and keeps on the heap.
 * It stands in for a cached lookup join, which Flink's Kafka connector lacks.
 */
public final class Labels extends TableFunction<String> {
  private transient Map<Long, String> labels;

  public void eval(String brokers, String topic, Long key) throws IOException {
    if (labels == null) {
      labels = read(brokers, topic);
    }
    String label = labels.get(key);
    if (label != null) {
      collect(label);
    }
  }

  private static Map<Long, String> read(String brokers, String topic) throws IOException {
    Map<Long, String> labels = new HashMap<>();
    ObjectMapper json = new ObjectMapper();
    try (var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", brokers), new LongDeserializer(), new ByteArrayDeserializer())) {
      List<TopicPartition> partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (ConsumerRecord<Long, byte[]> record : consumer.poll(Duration.ofMillis(100))) {
          labels.put(record.key(), json.readTree(record.value()).get("label").asText());
        }
      }
    }
    return labels;
  }
}
