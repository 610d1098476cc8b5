package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import bench.Rows.*;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;

/** Binary serdes for stores and repartition topics, which are cheaper there than the sources' formats. */
final class Packed {
  private static final ThreadLocal<ByteBuffer> SCRATCH = ThreadLocal.withInitial(() -> ByteBuffer.allocate(4096));

  static final Serde<Offer> OFFER = of(
      (out, o) -> out.putLong(o.id()).putLong(o.auction()).putLong(o.price()),
      in -> new Offer(in.getLong(), in.getLong(), in.getLong()));
  static final Serde<Totals> TOTALS = of(
      (out, t) -> out.putLong(t.bids()).putLong(t.total()).putLong(t.highest()),
      in -> new Totals(in.getLong(), in.getLong(), in.getLong()));
  static final Serde<Note> NOTE = of(
      (out, n) -> putText(out.putLong(n.price()), n.extra()),
      in -> new Note(in.getLong(), text(in)));
  static final Serde<Noted> NOTED = of(
      (out, n) -> putText(out.putLong(n.bids()).putLong(n.total()), n.note()),
      in -> new Noted(in.getLong(), in.getLong(), text(in)));
  static final Serde<Person> PERSON = of(
      (out, p) -> putText(putText(out.putLong(p.region), p.name), p.city),
      in -> person(in.getLong(), text(in), text(in)));
  static final Serde<Auction> AUCTION = of(
      (out, a) -> putText(out.putLong(a.seller).putLong(a.category), a.item),
      in -> {
        Auction auction = new Auction();
        auction.seller = in.getLong();
        auction.category = in.getLong();
        auction.item = text(in);
        return auction;
      });

  static Person person(long region, String name, String city) {
    Person person = new Person();
    person.region = region;
    person.name = name;
    person.city = city;
    return person;
  }

  static <T> Serde<T> of(BiConsumer<ByteBuffer, T> write, Function<ByteBuffer, T> read) {
    return Formats.serde(value -> {
      ByteBuffer out = SCRATCH.get().clear();
      write.accept(out, value);
      return Arrays.copyOf(out.array(), out.position());
    }, bytes -> read.apply(ByteBuffer.wrap(bytes)));
  }

  static ByteBuffer putText(ByteBuffer out, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    return out.putShort((short) bytes.length).put(bytes);
  }

  static String text(ByteBuffer in) {
    int length = in.getShort();
    String text = new String(in.array(), in.position(), length, UTF_8);
    in.position(in.position() + length);
    return text;
  }
}
