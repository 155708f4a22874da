import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.catalog.GenericInMemoryCatalog;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Flink's side of BenchmarkBesideFlink. Its arguments are the directory of the tape, and settings as key=value. It answers each
 * line of its input: a query starts a job, "lap" plays it the tape once more, and "end" finishes it and gives its tally.
 */
public final class Peer {
    private static final String[] DEFINITIONS = {
        """
        CREATE TABLE event (kind INT, ts TIMESTAMP(3),
          p ROW<id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, extra STRING>,
          a ROW<id BIGINT, seller BIGINT, category BIGINT, opening BIGINT, reserve BIGINT, expires TIMESTAMP(3),
            item STRING, description STRING, extra STRING>,
          b ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, extra STRING>,
          WATERMARK FOR ts AS ts - INTERVAL '4' SECOND) WITH ('connector' = 'bench')""",
        "CREATE VIEW person AS SELECT ts, p.id, p.name, p.email, p.card, p.city, p.state, p.extra FROM event WHERE kind = 0",
        """
        CREATE VIEW auction AS SELECT ts, a.id, a.seller, a.category, a.opening, a.reserve, a.expires, a.item, a.description, a.extra
        FROM event WHERE kind = 1""",
        "CREATE VIEW bid AS SELECT ts, b.auction, b.bidder, b.price, b.channel, b.url, b.extra FROM event WHERE kind = 2",
        "CREATE VIEW arriving_bid AS SELECT *, PROCTIME() AS arrival FROM bid",
        "CREATE TABLE side (id BIGINT, label STRING) WITH ('connector' = 'bench')",
    };

    public static void main(String[] args) throws Exception {
        TapeSource.tape = new Tape(Path.of(args[0]));
        Configuration settings = new Configuration();
        for (int i = 1; i < args.length; i++) {
            String[] setting = args[i].split("=", 2);
            settings.setString(setting[0], setting[1]);
        }
        TableEnvironment tables = open(settings);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        CompletableFuture<?> job = null;
        TapeSource.Turn turn = null;
        try {
            for (String line; (line = input.readLine()) != null; ) {
                if (line.equals("lap")) {
                    turn.another().complete(true);
                    turn = (TapeSource.Turn) CompletableFuture.anyOf(turn.done(), job).get();
                } else if (line.equals("end")) {
                    turn.another().complete(false);
                    job.get();
                    System.gc(); // so that the next job does not pay for this one's state
                } else {
                    turn = TapeSource.first = new TapeSource.Turn();
                    tables.executeSql("DROP TABLE IF EXISTS outcome");
                    job = tables.executeSql("CREATE TABLE outcome WITH ('connector' = 'bench') AS " + line)
                            .getJobClient().orElseThrow().getJobExecutionResult();
                }
                System.out.println(line.equals("end") ? Tally.result : "");
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0); // a job may have been left running
    }

    private static TableEnvironment open(Configuration settings) {
        TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.newInstance().withConfiguration(settings).build());
        tables.registerCatalog("bench", new GenericInMemoryCatalog("bench") {
            public Optional<Factory> getFactory() { return Optional.of(new Connectors()); }
        });
        tables.useCatalog("bench");
        tables.createTemporarySystemFunction("count_char", CountChar.class);
        for (String definition : DEFINITIONS) {
            tables.executeSql(definition);
        }
        return tables;
    }

    public static final class CountChar extends ScalarFunction {
        public long eval(@DataTypeHint("STRING") StringData text, @DataTypeHint("STRING") StringData letter) {
            long count = 0;
            byte wanted = letter.toBytes()[0];
            for (byte b : text.toBytes()) {
                count += b == wanted ? 1 : 0;
            }
            return count;
        }
    }
}
