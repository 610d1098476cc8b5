package bench;

import static bench.Formats.json;
import static bench.Packed.putText;
import static bench.Packed.text;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Properties;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The topologies on the shop's data. Queries that run side by side are one topology, which reads and parses each order once. */
final class ShopWorkloads {
  // An input class has only the fields that are read, so the parser skips the rest.
  public static class Priced { public long seq; public double total; }
  public static class Owned extends Priced { public String customer; }
  public static class Placed extends Owned { public String shop; }
  public static class Detailed extends Placed { public String status; public int quantity; public Address address; public List<String> tags; }
  public static final class Tagged extends Priced { public List<String> tags; }
  public static final class Dated { public long seq; public String placed, context; }
  public static final class Visit { public String shop, customer; }
  public static class Counted { public long seq; public String shop; public int quantity; }
  public static final class Stated extends Counted { public String status; }
  public static final class Located extends Counted { public String customer; public Address address; }
  public static final class Address { public String city; public double lat; }
  public static final class Context { public App app; }
  public static final class App { public String os, build; }
  public static final class Order {
    public long seq;
    public String customer, shop, status;
    public int quantity;
    public double total;
    public String placed;
    public Address address;
    public List<String> tags;
    public String context;
  }

  public record Customer(String name, String tier) {}
  public record Chosen(long seq, String customer, double total) {}
  public record Moved(long seq, String id, String shop, double total) {}
  public record Tag(long seq, double total, String tag) {}
  public record Extracted(long seq, String os, String build, String minute) {}
  public record Price(long seq, double total) {}
  public record Enriched(long seq, double total, String name, String tier) {}
  public record Audience(long orders, long customers) {}
  public record Kept(long seq, String shop, int quantity) {}
  public record Unpacked(long seq, String shop, int units) {}
  public record Sale(long seq, int units) {}
  public record Sales(long seq, long orders, long units) {}

  private static final Serde<String> STRING = Serdes.String();
  private static final Serde<Price> PRICE = Packed.of(
      (out, p) -> out.putLong(p.seq).putDouble(p.total), in -> new Price(in.getLong(), in.getDouble()));
  private static final Serde<Customer> CUSTOMER = Packed.of(
      (out, c) -> putText(putText(out, c.name), c.tier), in -> new Customer(text(in), text(in)));
  private static final Serde<Audience> AUDIENCE = Packed.of(
      (out, a) -> out.putLong(a.orders).putLong(a.customers), in -> new Audience(in.getLong(), in.getLong()));
  private static final Serde<Sale> SALE = Packed.of(
      (out, s) -> out.putLong(s.seq).putInt(s.units), in -> new Sale(in.getLong(), in.getInt()));
  private static final Serde<Sales> SALES = Packed.of(
      (out, s) -> out.putLong(s.seq).putLong(s.orders).putLong(s.units), in -> new Sales(in.getLong(), in.getLong(), in.getLong()));
  private static final Deserializer<Context> CONTEXT = json(Context.class).deserializer();
  private static final DateTimeFormatter PLACED = DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss.SSS");
  private static final DateTimeFormatter MINUTE = DateTimeFormatter.ofPattern("dd/MM/yyyy HH:mm");
  private static final int LEAST_QUANTITIES = 5;
  private static final String SEEN = "seen";

  private static final List<Predicate<Detailed>> FILTERS = List.of(
      o -> o.total > 900,
      o -> o.status.equals("refunded"),
      o -> o.quantity == 10 && o.total < 500,
      o -> o.address.lat > 85,
      o -> o.shop.equals("shop-42"),
      o -> o.status.equals("open") && o.quantity < 3,
      o -> o.tags.contains("gift"),
      o -> o.customer.startsWith("a"),
      o -> o.seq % 50 == 0,
      o -> o.total * o.quantity < 100);
  private static final List<Function<Located, String>> KEYS = List.of(
      o -> o.shop, o -> o.customer, o -> o.address.city, o -> o.customer.substring(0, Math.min(3, o.customer.length())));

  private final StreamsBuilder builder;
  private final Properties settings;

  ShopWorkloads(StreamsBuilder builder, Properties settings) {
    this.builder = builder;
    this.settings = settings;
  }

  void add() {
    switch (setting("workload")) {
      case "shop-filter" -> choose(orders(Owned.class), o -> o.total > 900, 0);
      case "shop-ten-filters" -> {
        KStream<String, Detailed> orders = orders(Detailed.class);
        for (int n = 0; n < FILTERS.size(); n++) {
          choose(orders, FILTERS.get(n), n);
        }
      }
      case "shop-partition-by" -> write(
          orders(Placed.class).map((id, o) -> KeyValue.pair(o.customer, new Moved(o.seq, id, o.shop, o.total))), Moved.class, 0);
      case "shop-copy" -> write(orders(Order.class), Order.class, 0);
      case "shop-explode" -> write(
          orders(Tagged.class).flatMapValues(o -> o.tags.stream().map(tag -> new Tag(o.seq, o.total, tag)).toList()), Tag.class, 0);
      case "shop-paths-and-dates" -> write(orders(Dated.class).mapValues(ShopWorkloads::extract), Extracted.class, 0);
      case "shop-enrichment" -> enrichment();
      case "shop-count-distinct" -> countDistinct();
      case "shop-aggregate" -> sum(sales(orders(Counted.class), o -> o.shop).groupByKey(Grouped.with(STRING, SALE)), 0);
      case "shop-20-aggregates" -> aggregates();
      case "shop-chain" -> chain();
      default -> throw new IllegalArgumentException("unknown workload " + setting("workload"));
    }
  }

  private <T extends Owned> void choose(KStream<String, T> orders, Predicate<T> passes, int sink) {
    write(orders.filter((id, o) -> passes.test(o)).mapValues(o -> new Chosen(o.seq, o.customer, o.total)), Chosen.class, sink);
  }

  private static Extracted extract(Dated o) {
    App app = CONTEXT.deserialize(null, o.context.getBytes(UTF_8)).app;
    return new Extracted(o.seq, app.os, app.build, MINUTE.format(LocalDateTime.parse(o.placed, PLACED)));
  }

  private void enrichment() {
    KTable<String, Customer> customers = builder.stream(setting("customers"), Consumed.with(STRING, json(Customer.class)))
        .toTable(Materialized.with(STRING, CUSTOMER));
    write(orders(Owned.class).map((id, o) -> KeyValue.pair(o.customer, new Price(o.seq, o.total)))
        .join(customers, (p, c) -> new Enriched(p.seq, p.total, c.name, c.tier), Joined.with(STRING, PRICE, CUSTOMER)),
        Enriched.class, 0);
  }

  /** Each pair of a shop and a customer is an entry of its own, so an update does not grow with its group. */
  private void countDistinct() {
    builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(SEEN), STRING, Serdes.Boolean()));
    write(orders(Visit.class).map((id, o) -> KeyValue.pair(o.shop, o.customer))
        .repartition(Repartitioned.with(STRING, STRING))
        .processValues(FirstVisit::new, SEEN)
        .groupByKey()
        .aggregate(() -> new Audience(0, 0), (shop, first, a) -> new Audience(a.orders + 1, a.customers + (first ? 1 : 0)),
            Materialized.with(STRING, AUDIENCE))
        .toStream(), Audience.class, 0);
  }

  private static final class FirstVisit extends ContextualFixedKeyProcessor<String, String, Boolean> {
    private KeyValueStore<String, Boolean> seen;

    @Override
    public void process(FixedKeyRecord<String, String> visit) {
      if (seen == null) {
        seen = context().getStateStore(SEEN);
      }
      context().forward(visit.withValue(seen.putIfAbsent(visit.key() + "/" + visit.value(), true) == null));
    }
  }

  /** The aggregates that have the same key share a repartition topic. */
  private void aggregates() {
    KStream<String, Located> orders = orders(Located.class);
    for (int key = 0; key < KEYS.size(); key++) {
      KStream<String, Sale> sales = sales(orders, KEYS.get(key)).repartition(Repartitioned.with(STRING, SALE));
      for (int n = 0; n < LEAST_QUANTITIES; n++) {
        int above = n;
        sum(sales.filter((k, s) -> s.units > above).groupByKey(), key * LEAST_QUANTITIES + n);
      }
    }
  }

  /** The first two results go to their topics and on to the next step, without being read back. */
  private void chain() {
    KStream<String, Kept> kept = orders(Stated.class)
        .filter((id, o) -> !o.status.equals("refunded")).mapValues(o -> new Kept(o.seq, o.shop, o.quantity));
    write(kept, Kept.class, 1);
    KStream<String, Unpacked> unpacked = kept.mapValues(k -> new Unpacked(k.seq, k.shop, 12 * k.quantity));
    write(unpacked, Unpacked.class, 2);
    sum(unpacked.map((id, u) -> KeyValue.pair(u.shop, new Sale(u.seq, u.units))).groupByKey(Grouped.with(STRING, SALE)), 0);
  }

  private static <T extends Counted> KStream<String, Sale> sales(KStream<String, T> orders, Function<T, String> key) {
    return orders.map((id, o) -> KeyValue.pair(key.apply(o), new Sale(o.seq, o.quantity)));
  }

  private void sum(KGroupedStream<String, Sale> sales, int sink) {
    write(sales.aggregate(() -> new Sales(Long.MIN_VALUE, 0, 0),
        (k, s, t) -> new Sales(Math.max(t.seq, s.seq), t.orders + 1, t.units + s.units),
        Materialized.with(STRING, SALES)).toStream(), Sales.class, sink);
  }

  private String setting(String name) {
    return settings.getProperty("bench." + name);
  }

  private <T> KStream<String, T> orders(Class<T> fields) {
    return builder.stream(setting("orders"), Consumed.with(STRING, json(fields)));
  }

  private <T> void write(KStream<String, T> rows, Class<T> type, int sink) {
    rows.to(setting("sink") + (sink == 0 ? "" : "-" + sink), Produced.with(STRING, json(type)));
  }
}
