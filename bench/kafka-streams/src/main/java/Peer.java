import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.*;
import java.math.BigDecimal;
import java.util.Properties;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;

/** Runs one workload in Kafka Streams. Arguments: workload, brokers, run id, state directory. */
public final class Peer {
  public static final class Bid { public long auction, bidder, price, ts; public String channel; }
  public static final class Person { public String name, city; }
  public record Converted(long auction, long bidder, BigDecimal euros, long ts) {}
  public record Enriched(long auction, long price, String name, String city) {}
  public static final class Totals { public long bids, total, highest; }

  private static final BigDecimal RATE = new BigDecimal("0.908");
  private static final ObjectMapper JSON = new ObjectMapper()
      .registerModule(new BlackbirdModule())
      .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  private static <T> Serde<T> json(Class<T> type) {
    ObjectReader reader = JSON.readerFor(type);
    ObjectWriter writer = JSON.writerFor(type);
    return Serdes.serdeFrom((topic, value) -> {
      try {
        return value == null ? null : writer.writeValueAsBytes(value);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }, (topic, bytes) -> {
      try {
        return bytes == null ? null : reader.<T>readValue(bytes);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
  }

  private static Topology topology(String workload, String sink) {
    StreamsBuilder builder = new StreamsBuilder();
    Serde<String> key = Serdes.String();
    KStream<String, Bid> bids = builder.stream("bids", Consumed.with(key, json(Bid.class)));
    switch (workload) {
      case "projection" -> bids
          .mapValues(b -> new Converted(b.auction, b.bidder, RATE.multiply(BigDecimal.valueOf(b.price)), b.ts))
          .to(sink, Produced.with(key, json(Converted.class)));
      case "enrichment" -> bids
          .join(builder.table("persons", Consumed.with(key, json(Person.class))),
              (b, p) -> new Enriched(b.auction, b.price, p.name, p.city))
          .to(sink, Produced.with(key, json(Enriched.class)));
      case "group-by" -> bids.groupByKey()
          .aggregate(Totals::new, (k, b, t) -> {
            t.bids++;
            t.total += b.price;
            t.highest = Math.max(t.highest, b.price);
            return t;
          }, Materialized.with(key, json(Totals.class)))
          .toStream().to(sink, Produced.with(key, json(Totals.class)));
      default -> throw new IllegalArgumentException("unknown workload " + workload);
    }
    return builder.build();
  }

  public static void main(String[] args) throws IOException {
    Properties settings = new Properties();
    try (Reader file = new FileReader("bench/kafka-streams/streams.properties")) {
      settings.load(file);
    }
    settings.put("bootstrap.servers", args[1]);
    settings.put("application.id", args[2]);
    settings.put("state.dir", args[3]);
    KafkaStreams streams = new KafkaStreams(topology(args[0], args[2]), settings);
    streams.setUncaughtExceptionHandler(e -> {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
      return null;
    });
    streams.start();
  }
}
