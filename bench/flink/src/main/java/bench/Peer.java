package bench;

import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.client.JobCancellationException;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.util.ExceptionUtils;

/** Runs SQL scripts in a local cluster. A line of input names the file of a job's settings, and the next line stops that job. */
public final class Peer {
  public static void main(String[] args) {
    try (BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in))) {
      for (String job; (job = jobs.readLine()) != null; ) {
        JobClient running = start(job);
        Future<?> ended = running.getJobExecutionResult().handle((result, failure) -> {
          if (failure != null && ExceptionUtils.findThrowable(failure, JobCancellationException.class).isEmpty()) {
            fail(failure);
          }
          return result;
        });
        jobs.readLine();
        running.cancel().get();
        ended.get();
        System.out.println("stopped");
      }
    } catch (Exception failure) {
      fail(failure);
    }
    System.exit(0);
  }

  /** A script's INSERT statements form one job, so that they share the work they have in common. */
  private static JobClient start(String job) throws Exception {
    Properties settings = new Properties();
    try (Reader file = new FileReader(job)) {
      settings.load(file);
    }
    Configuration configuration = GlobalConfiguration.loadConfiguration("bench/flink");
    configuration.addAll(ConfigurationUtils.createConfiguration(settings));
    TableEnvironment tables = TableEnvironment.create(configuration);
    StatementSet inserts = tables.createStatementSet();
    for (String statement : Files.readString(Path.of(settings.getProperty("bench.script"))).split(";")) {
      if (statement.strip().startsWith("INSERT")) {
        inserts.addInsertSql(statement);
      } else if (!statement.isBlank()) {
        tables.executeSql(statement);
      }
    }
    return inserts.execute().getJobClient().orElseThrow();
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
