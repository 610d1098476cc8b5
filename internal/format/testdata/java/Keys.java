// Prints the key bytes and partitions of Kafka's Java client and Kafka Streams. To renew keys.txt:
//
//   mvn -q dependency:build-classpath -Dmdep.outputFile=/tmp/classpath
//   java -cp "$(cat /tmp/classpath)" Keys.java > keys.txt
import java.util.HexFormat;
import java.util.Random;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.utils.AppInfoParser;
import org.apache.kafka.streams.kstream.SessionWindowedSerializer;
import org.apache.kafka.streams.kstream.TimeWindowedSerializer;
import org.apache.kafka.streams.kstream.Window;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.internals.SessionWindow;
import org.apache.kafka.streams.kstream.internals.TimeWindow;
import org.apache.kafka.streams.kstream.internals.WindowedSerializer;
import org.apache.kafka.streams.kstream.internals.WindowedStreamPartitioner;

public class Keys {
    static final Random random = new Random(7);

    public static void main(String[] args) {
        System.out.println("# Kafka " + AppInfoParser.getVersion() + ": type|key|window|start|end|partitions|partition|bytes");
        for (String key : new String[] {"", "a", "ab", "abc", "abcd", "order-1042", "caf\u00e9", "\u65e5\u672c\u8a9e", "\ud83d\ude80 launch"}) {
            print("STRING", key, Serdes.String().serializer());
        }
        for (int key : new int[] {0, -1, 42, Integer.MIN_VALUE}) {
            print("INTEGER", key, Serdes.Integer().serializer());
        }
        for (long key : new long[] {1, -77, Long.MAX_VALUE}) {
            print("BIGINT", key, Serdes.Long().serializer());
        }
        for (double key : new double[] {0.5, -0.0, 1e300}) {
            print("DOUBLE", key, Serdes.Double().serializer());
        }
    }

    static <K> void print(String type, K key, Serializer<K> serializer) {
        int partitions = 2 + random.nextInt(1000);
        byte[] bytes = serializer.serialize("t", key);
        line(type, key, "NONE|0|0", partitions, BuiltInPartitioner.partitionForKey(bytes, partitions), bytes);
        long start = random.nextLong(1L << 41), end = start + 1 + random.nextInt(86_400_000);
        windowed(type, key, "TUMBLING", new TimeWindow(start, end), new TimeWindowedSerializer<>(serializer));
        windowed(type, key, "SESSION", new SessionWindow(start, end), new SessionWindowedSerializer<>(serializer));
    }

    static <K> void windowed(String type, K key, String kind, Window window, WindowedSerializer<K> serializer) {
        int partitions = 2 + random.nextInt(1000);
        Windowed<K> windowed = new Windowed<>(key, window);
        int partition = new WindowedStreamPartitioner<K, Void>(serializer).partitions("t", windowed, null, partitions).get().iterator().next();
        line(type, key, kind + "|" + window.start() + "|" + window.end(), partitions, partition, serializer.serialize("t", windowed));
    }

    static void line(String type, Object key, String window, int partitions, int partition, byte[] bytes) {
        String text = String.join("|", type, key.toString(), window, "" + partitions, "" + partition, HexFormat.of().formatHex(bytes));
        System.out.writeBytes((text + "\n").getBytes(java.nio.charset.StandardCharsets.UTF_8));
    }
}
