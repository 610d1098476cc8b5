package bench;

import java.math.BigDecimal;

/** The rows of the workloads. An input class has only the fields that are read, so the parser skips the rest. */
public final class Rows {
  public static class Bid { public long id, auction, price, visitor, device, ts; }
  public static class LinkedBid extends Bid { public String channel, url; }
  public static final class WholeBid extends LinkedBid { public String extra; }
  public static final class NotedBid { public long device, price; public String extra; }
  public static final class WideBid extends Bid { public Client client; }
  public static final class Client { public Place place; }
  public static final class Place { public String country; }
  public static final class Person { public long region; public String name, city; }
  public static final class Auction { public long seller, category; public String item; }

  public record Offer(long id, long auction, long price) {}
  public record Note(long price, String extra) {}
  public record Converted(long id, long auction, BigDecimal euros, long ts) {}
  public record WideConverted(long id, long auction, BigDecimal euros, String country) {}
  public record Parsed(long id, String label, String folder, String page, String host) {}
  public record Enriched(long id, long auction, long price, String name, String city) {}
  public record WideEnriched(long id, long price, String country, String name, String city) {}
  public record Described(long id, long price, long category, String item) {}
  public record Listed(String item, long category, String name, String city) {}
  public record Located(long price, long region) {}
  public record Noted(long bids, long total, String note) {}
  public record WindowTotals(long since, long bids, long total, long highest) {}

  public record Totals(long bids, long total, long highest) {
    static final Totals NONE = new Totals(0, 0, 0);

    Totals add(long price) {
      return new Totals(bids + 1, total + price, Math.max(highest, price));
    }

    Totals merge(Totals other) {
      return new Totals(bids + other.bids, total + other.total, Math.max(highest, other.highest));
    }
  }
}
