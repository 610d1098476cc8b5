package bench;

import static bench.Formats.avro;
import static bench.Formats.json;
import static bench.Formats.protobuf;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;

import bench.Rows.*;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.*;

/** The topology of each workload. Rows are narrowed before they are stored or repartitioned. */
final class Workloads {
  private static final Serde<Long> LONG = Serdes.Long();
  private static final BigDecimal RATE = new BigDecimal("0.908");
  private static final Pattern FOLDER = Pattern.compile("com/([a-z]+)/");
  private static final Pattern UP_TO_PAGE = Pattern.compile("^.*/");
  private static final Duration GRACE = ofSeconds(4);
  private static final TimeWindows TUMBLING = TimeWindows.ofSizeAndGrace(ofSeconds(10), GRACE);

  private final StreamsBuilder builder = new StreamsBuilder();
  private final Properties settings;

  Workloads(Properties settings) {
    this.settings = settings;
  }

  Topology build() {
    switch (setting("workload")) {
      case "pass-through" -> write(stream("bids", json(WholeBid.class)), json(WholeBid.class));
      case "projection" -> write(
          bids().mapValues(b -> new Converted(b.id, b.auction, euros(b.price), b.ts)), json(Converted.class));
      case "filter" -> write(
          bids().filter((k, b) -> b.auction % 123 == 7).mapValues(Workloads::offer), json(Offer.class));
      case "strings" -> write(stream("bids", json(LinkedBid.class)).mapValues(Workloads::parse), json(Parsed.class));
      case "enrichment" -> write(
          bids().join(persons(), (b, p) -> new Enriched(b.id, b.auction, b.price, p.name, p.city)),
          json(Enriched.class));
      case "enrichment-shuffle" -> write(
          bids().map((k, b) -> KeyValue.pair(b.auction, offer(b))).join(auctions(),
              (o, a) -> new Described(o.id(), o.price(), a.category, a.item),
              Joined.with(LONG, Packed.OFFER, Packed.AUCTION)),
          json(Described.class));
      case "window-join" -> write(
          bids().mapValues(Workloads::offer).join(stream("persons", json(Person.class)), Workloads::enrich,
              JoinWindows.ofTimeDifferenceAndGrace(ofSeconds(2), GRACE),
              StreamJoined.with(LONG, Packed.OFFER, Packed.PERSON)),
          json(Enriched.class));
      case "table-join" -> write(
          table("bids", json(Bid.class), Workloads::offer, Packed.OFFER).join(persons(), Workloads::enrich).toStream(),
          json(Enriched.class));
      case "foreign-key-join" -> write(
          auctions().join(persons(), (Auction a) -> a.seller, (a, p) -> new Listed(a.item, a.category, p.name, p.city))
              .toStream(),
          json(Listed.class));
      case "group-by" -> writeTotals(pricesByAuction());
      case "group-by-many-keys" -> writeTotals(group(bids().map((k, b) -> KeyValue.pair(b.visitor, b.price))));
      case "group-by-large-state" -> largeState();
      case "tumbling" -> writeWindows(totals(pricesByBidder().windowedBy(TUMBLING)));
      // The grace is long because one upstream task may run far ahead of the other through the repartition topic.
      case "hopping" -> writeWindows(totals(pricesByAuction()
          .windowedBy(TimeWindows.ofSizeAndGrace(ofSeconds(10), ofDays(1)).advanceBy(ofSeconds(2)))));
      case "session" -> sessions();
      // Unlike EmitStrategy.onWindowClose, suppress keeps the record cache in front of RocksDB.
      case "emit-final" -> writeWindows(totals(pricesByBidder().windowedBy(TUMBLING))
          .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())));
      case "pipeline" -> pipeline();
      case "projection-avro" -> write(
          stream("bids", avro(bench.avro.Bid::new)).mapValues(b ->
              new bench.avro.Converted(b.getId(), b.getAuction(), euros(b.getPrice()).longValue(), b.getTs())),
          avro(bench.avro.Converted::new));
      case "enrichment-avro" -> avroEnrichment();
      case "projection-protobuf" -> write(
          stream("bids", protobuf(bench.protobuf.Bid.parser())).mapValues(b -> bench.protobuf.Converted.newBuilder()
              .setId(b.getId()).setAuction(b.getAuction()).setEuros(euros(b.getPrice()).longValue()).setTs(b.getTs())
              .build()),
          protobuf(bench.protobuf.Converted.parser()));
      case "enrichment-protobuf" -> protobufEnrichment();
      case "projection-wide" -> write(
          stream("bids", json(WideBid.class))
              .mapValues(b -> new WideConverted(b.id, b.auction, euros(b.price), b.client.place.country)),
          json(WideConverted.class));
      case "enrichment-wide" -> write(
          stream("bids", json(WideBid.class))
              .join(persons(), (b, p) -> new WideEnriched(b.id, b.price, b.client.place.country, p.name, p.city)),
          json(WideEnriched.class));
      default -> new ShopWorkloads(builder, settings).add();
    }
    return builder.build(settings);
  }

  private void largeState() {
    write(stream("bids", json(NotedBid.class))
        .map((k, b) -> KeyValue.pair(b.device, new Note(b.price, b.extra)))
        .groupByKey(Grouped.with(LONG, Packed.NOTE))
        .aggregate(() -> new Noted(0, 0, ""),
            (k, n, t) -> new Noted(t.bids() + 1, t.total() + n.price(),
                n.extra().compareTo(t.note()) > 0 ? n.extra() : t.note()),
            Materialized.with(LONG, Packed.NOTED))
        .toStream(), json(Noted.class));
  }

  private void sessions() {
    writeWindows(pricesByBidder()
        .windowedBy(SessionWindows.ofInactivityGapAndGrace(ofMillis(500), GRACE))
        .aggregate(() -> Totals.NONE, (k, price, t) -> t.add(price), (k, a, b) -> a.merge(b),
            Materialized.with(LONG, Packed.TOTALS)),
        WindowedSerdes.sessionWindowedSerdeFrom(Long.class));
  }

  /** The first two results go to their topics and on to the next step, without being read back. */
  private void pipeline() {
    KStream<Long, Offer> large = bids().filter((k, b) -> b.price >= 500_000).mapValues(Workloads::offer);
    large.to(setting("sink") + "-1", Produced.with(LONG, json(Offer.class)));
    KStream<Long, Located> located = large.join(persons(), (o, p) -> new Located(o.price(), p.region));
    located.to(setting("sink") + "-2", Produced.with(LONG, json(Located.class)));
    writeTotals(group(located.map((k, l) -> KeyValue.pair(l.region(), l.price()))));
  }

  private void avroEnrichment() {
    KTable<Long, Person> persons = table("persons", avro(bench.avro.Person::new),
        p -> Packed.person(p.getRegion(), p.getName().toString(), p.getCity().toString()), Packed.PERSON);
    write(stream("bids", avro(bench.avro.Bid::new))
        .join(persons, (b, p) -> new bench.avro.Enriched(b.getId(), b.getAuction(), b.getPrice(), p.name, p.city)),
        avro(bench.avro.Enriched::new));
  }

  private void protobufEnrichment() {
    KTable<Long, Person> persons = table("persons", protobuf(bench.protobuf.Person.parser()),
        p -> Packed.person(p.getRegion(), p.getName(), p.getCity()), Packed.PERSON);
    write(stream("bids", protobuf(bench.protobuf.Bid.parser()))
        .join(persons, (b, p) -> bench.protobuf.Enriched.newBuilder()
            .setId(b.getId()).setAuction(b.getAuction()).setPrice(b.getPrice()).setName(p.name).setCity(p.city).build()),
        protobuf(bench.protobuf.Enriched.parser()));
  }

  private static BigDecimal euros(long price) {
    return BigDecimal.valueOf(price).multiply(RATE);
  }

  private static Offer offer(Bid b) {
    return new Offer(b.id, b.auction, b.price);
  }

  private static Enriched enrich(Offer o, Person p) {
    return new Enriched(o.id(), o.auction(), o.price(), p.name, p.city);
  }

  private static Parsed parse(LinkedBid b) {
    Matcher folder = FOLDER.matcher(b.url);
    return new Parsed(b.id, b.channel.toUpperCase(Locale.ROOT) + "!", folder.find() ? folder.group(1) : null,
        UP_TO_PAGE.matcher(b.url).replaceAll(""), b.url.substring(8, 19));
  }

  private String setting(String name) {
    return settings.getProperty("bench." + name);
  }

  private <T> KStream<Long, T> stream(String source, Serde<T> format) {
    return builder.stream(setting(source), Consumed.with(LONG, format));
  }

  private <T, S> KTable<Long, S> table(String source, Serde<T> format, ValueMapper<T, S> narrow, Serde<S> stored) {
    return stream(source, format).mapValues(narrow).toTable(Materialized.with(LONG, stored));
  }

  private KStream<Long, Bid> bids() {
    return stream("bids", json(Bid.class));
  }

  private KTable<Long, Person> persons() {
    return table("persons", json(Person.class), p -> p, Packed.PERSON);
  }

  private KTable<Long, Auction> auctions() {
    return table("auctions", json(Auction.class), a -> a, Packed.AUCTION);
  }

  private static KGroupedStream<Long, Long> group(KStream<Long, Long> prices) {
    return prices.groupByKey(Grouped.with(LONG, LONG));
  }

  private KGroupedStream<Long, Long> pricesByAuction() {
    return group(bids().map((k, b) -> KeyValue.pair(b.auction, b.price)));
  }

  private KGroupedStream<Long, Long> pricesByBidder() {
    return group(bids().mapValues(b -> b.price));
  }

  private static KTable<Windowed<Long>, Totals> totals(TimeWindowedKStream<Long, Long> prices) {
    return prices.aggregate(() -> Totals.NONE, (k, price, t) -> t.add(price), Materialized.with(LONG, Packed.TOTALS));
  }

  private <T> void write(KStream<Long, T> rows, Serde<T> format) {
    rows.to(setting("sink"), Produced.with(LONG, format));
  }

  private void writeTotals(KGroupedStream<Long, Long> prices) {
    write(prices.aggregate(() -> Totals.NONE, (k, price, t) -> t.add(price), Materialized.with(LONG, Packed.TOTALS))
        .toStream(), json(Totals.class));
  }

  private void writeWindows(KTable<Windowed<Long>, Totals> windows) {
    writeWindows(windows, WindowedSerdes.timeWindowedSerdeFrom(Long.class, TUMBLING.size()));
  }

  private void writeWindows(KTable<Windowed<Long>, Totals> windows, Serde<Windowed<Long>> key) {
    windows.toStream()
        .mapValues((w, t) -> t == null ? null : new WindowTotals(w.window().start() / 1000, t.bids(), t.total(), t.highest()))
        .to(setting("sink"), Produced.with(key, json(WindowTotals.class)));
  }
}
