package bench;

import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;

/** Runs workloads in Kafka Streams. A line of input names the file of a job's settings, and the next line stops that job. */
public final class Peer {
  public static void main(String[] args) throws IOException {
    BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in));
    for (String job; (job = jobs.readLine()) != null; ) {
      Properties settings = new Properties();
      for (String path : new String[] {"bench/kafka-streams/streams.properties", job}) {
        try (Reader file = new FileReader(path)) {
          settings.load(file);
        }
      }
      BoundedRocksDb.limit(Long.parseLong(settings.getProperty("bench.rocksdb.bytes")));
      KafkaStreams running = new KafkaStreams(new Workloads(settings).build(), settings);
      running.setUncaughtExceptionHandler(failure -> {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
        return null;
      });
      running.start();
      jobs.readLine();
      running.close();
      BoundedRocksDb.release();
      System.out.println("stopped");
    }
    System.exit(0);
  }
}
