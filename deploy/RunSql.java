import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs a file of Flink SQL in this process, until its job ends. A statement ends with a semicolon and a blank line. */
public final class RunSql {
    public static void main(String[] args) throws Exception {
        Configuration config = new Configuration();
        config.setString("parallelism.default", "1");
        for (String part : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            config.setString(part, "127.0.0.1");
        }
        TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.newInstance().withConfiguration(config).build());
        TableResult last = null;
        for (String text : Files.readString(Path.of(args[0])).replaceAll("(?m)^--.*\\R", "").split(";\\R\\R")) {
            String statement = text.strip();
            if (statement.startsWith("SET '")) {
                String[] quoted = statement.split("'");
                tables.getConfig().set(quoted[1], quoted[3]);
            } else if (!statement.isEmpty()) {
                last = tables.executeSql(statement);
            }
        }
        System.out.println("running");
        last.await();
    }
}
