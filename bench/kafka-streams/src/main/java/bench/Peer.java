package bench;

import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;

/** Runs workloads in Kafka Streams. Each line of input names a file of settings, whose job replaces the last. */
public final class Peer {
  public static void main(String[] args) throws IOException {
    BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in));
    KafkaStreams running = null;
    for (String job; (job = jobs.readLine()) != null; ) {
      if (running != null) {
        running.close();
      }
      Properties settings = new Properties();
      for (String path : new String[] {"bench/kafka-streams/streams.properties", job}) {
        try (Reader file = new FileReader(path)) {
          settings.load(file);
        }
      }
      BoundedRocksDb.limit(Long.parseLong(settings.getProperty("bench.rocksdb.bytes")));
      running = new KafkaStreams(new Workloads(settings).build(), settings);
      running.setUncaughtExceptionHandler(failure -> {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
        return null;
      });
      running.start();
    }
    System.exit(0);
  }
}
