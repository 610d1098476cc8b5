import java.nio.file.*;
import org.apache.flink.table.api.*;

/** Runs a Flink SQL script, whose last statement is the job, in a local cluster. */
public final class Peer {
  public static void main(String[] args) throws Exception {
    var settings = org.apache.flink.configuration.GlobalConfiguration.loadConfiguration("bench/flink");
    settings.setString("execution.checkpointing.dir", Path.of(args[1]).toUri().toString());
    settings.setString("io.tmp.dirs", args[1]);
    TableEnvironment tables = TableEnvironment.create(settings);
    for (String statement : Files.readString(Path.of(args[0])).split(";")) {
      if (!statement.isBlank()) {
        tables.executeSql(statement).await();
      }
    }
  }
}
