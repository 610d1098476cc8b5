package bench;

import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.client.JobCancellationException;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.util.ExceptionUtils;

/** Runs SQL scripts in a local cluster. Each line of input names a file of settings, whose job replaces the last. */
public final class Peer {
  public static void main(String[] args) {
    try (BufferedReader jobs = new BufferedReader(new InputStreamReader(System.in))) {
      JobClient running = null;
      for (String job; (job = jobs.readLine()) != null; ) {
        if (running != null) {
          running.cancel().get();
        }
        running = start(job);
        running.getJobExecutionResult().whenComplete((result, failure) -> {
          if (failure != null && ExceptionUtils.findThrowable(failure, JobCancellationException.class).isEmpty()) {
            fail(failure);
          }
        });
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
