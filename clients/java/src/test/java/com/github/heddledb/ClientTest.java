package com.github.heddledb;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 240, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ClientTest {
  private static final String TRADE = "CREATE TABLE IF NOT EXISTS trade (trade_id int PRIMARY KEY, symbol text, qty int)";
  private static final String BUY = "INSERT INTO trade VALUES (?, ?, ?)";

  /** Runs a statement that may be repeated, through any election, and returns its first value. */
  private static String ask(Endpoints endpoints, String sql) throws SQLException, InterruptedException {
    for (; ; Thread.sleep(Jdbc.PAUSE_MILLIS)) {
      try (Connection connection = endpoints.connect(); Statement statement = connection.createStatement()) {
        ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
        return rows != null && rows.next() ? rows.getString(1) : null;
      } catch (SQLException e) {
        if (!Jdbc.passing(e)) {
          throw e;
        }
      }
    }
  }

  private static LiveResult register(CQManager manager, String name, CQ query) throws SQLException, InterruptedException {
    for (; ; Thread.sleep(Jdbc.PAUSE_MILLIS)) {
      try {
        return manager.register(name, query);
      } catch (SQLException e) {
        if (!Jdbc.passing(e)) {
          throw e;
        }
      }
    }
  }

  private static String show(LiveResult result) {
    return Arrays.deepToString(result.getRows().toArray());
  }

  @Test
  void policiesOrderTheServers() {
    List<String> all = List.of("a", "b", "c");
    Endpoints inTurn = new Endpoints(all, Endpoints.Policy.ROUND_ROBIN, new Properties());
    assertEquals("[a, b, c][b, c, a][c, a, b]", "" + inTurn.order() + inTurn.order() + inTurn.order());
    Endpoints sticky = new Endpoints(all, Endpoints.Policy.STICKY, new Properties());
    sticky.stickTo("b");
    assertEquals("[b, c, a][b, c, a]", "" + sticky.order() + sticky.order());
    assertEquals(all, new Endpoints(all, Endpoints.Policy.RANDOM, new Properties()).order().stream().sorted().toList());
  }

  @Test
  void aListenerHearsWholeCommits() throws Exception {
    try (Server server = new Server(); CQManager manager = new CQManager(Server.endpoints(server))) {
      Endpoints endpoints = Server.endpoints(server);
      ask(endpoints, TRADE + "; INSERT INTO trade VALUES (1, 'IBM', 30), (2, 'IBM', 40), (3, 'AMD', 50)");
      BlockingQueue<String> heard = new LinkedBlockingQueue<>();
      CompletableFuture<LiveResult> live = new CompletableFuture<>();
      CQ query = manager.create("SELECT trade_id, qty FROM trade WHERE symbol = ? ORDER BY 1", "IBM");
      live.complete(manager.register("ibm", query.setCQListener(new CQListener() {
        @Override
        public void beforeResultsUpdated(CQUpdate update) {
          heard.add(show(live.join()));
        }

        @Override
        public void afterResultsUpdated(CQUpdate update) {
          heard.add(update.getDeltas().stream().map(RowDelta::toString).sorted().toList() + " " + show(live.join()));
        }

        @Override
        public void queryFailed(String name, SQLException cause) {
          heard.add(name + " " + cause.getSQLState());
        }
      })));
      assertEquals(List.of("trade_id", "qty"), live.join().getColumnNames());
      ask(endpoints, "BEGIN; UPDATE trade SET qty = 31 WHERE trade_id = 1; DELETE FROM trade WHERE trade_id = 2;"
          + "INSERT INTO trade VALUES (4, 'IBM', 5); COMMIT");
      assertEquals("[[1, 30], [2, 40]]", heard.take());
      assertEquals("[DELETE [2, 40], INSERT [4, 5], UPDATE [1, 30] [1, 31]] [[1, 31], [4, 5]]", heard.take());

      assertEquals("42710", assertThrows(SQLException.class, () -> manager.register("ibm", query)).getSQLState());
      assertEquals("42P01", assertThrows(SQLException.class, () -> manager.register("x", manager.create("nil"))).getSQLState());
      ask(endpoints, "DROP TABLE trade");
      assertEquals("ibm 55000", heard.take());
    }
  }

  @Test
  void aDurableSubscriptionStartsWithNothingToGive() throws Exception {
    try (Server server = new Server(); CQManager manager = new CQManager(Server.endpoints(server))) {
      Endpoints endpoints = Server.endpoints(server);
      ask(endpoints, TRADE + "; CREATE SUBSCRIPTION audit AS SELECT trade_id FROM trade");
      try (Connection connection = endpoints.connect(); Statement statement = connection.createStatement()) {
        statement.execute("DECLARE c CURSOR FOR SUBSCRIBE audit WITH (markers = true)");
        ResultSet first = statement.executeQuery("FETCH ALL c WITH (timeout = '1 min')");
        first.next();
        statement.execute("ACKNOWLEDGE audit " + statement.enquoteLiteral(first.getString("_pos")));
      }
      BlockingQueue<RowDelta> audited = new LinkedBlockingQueue<>();
      register(manager, "audit", manager.create("audit").setCQListener(update -> audited.addAll(update.getDeltas())));
      ask(endpoints, "INSERT INTO trade VALUES (0, 'IBM', 1)");
      assertInsertsEach(audited, 1, 1);
    }
  }

  @Test
  void aRejectedWriteFailsAlone() throws Exception {
    try (Server server = new Server(); OrderedWriter writer = new OrderedWriter(Server.endpoints(server))) {
      ask(Server.endpoints(server), TRADE);
      List<CompletableFuture<String>> codes = new ArrayList<>();
      for (int id : new int[] {1, 2, 1, 3}) {
        codes.add(writer.write(BUY, id, "IBM", 1).handle((ok, e) -> e == null ? "ok" : ((SQLException) e).getSQLState()));
      }
      for (String sql : List.of("ROLLBACK", "DELETE FROM trade WHERE trade_id = $1")) {
        codes.add(writer.write(sql).handle((ok, e) -> e == null ? "ok" : ((SQLException) e).getSQLState()));
      }
      assertEquals(List.of("ok", "ok", "23505", "ok", "22023", "08P01"), codes.stream().map(CompletableFuture::join).toList());
      assertEquals("3", ask(Server.endpoints(server), "SELECT count(*) FROM trade"));
    }
  }

  @Test
  void aBatchOutlivesItsConnection() throws Exception {
    try (Server first = new Server(); Server second = new Server();
        OrderedWriter writer = new OrderedWriter(Server.endpoints(first, second))) {
      ask(Server.endpoints(first), TRADE);
      ask(Server.endpoints(second), TRADE);
      try (Connection holder = Server.endpoints(first).connect()) {
        holder.createStatement().execute("BEGIN; INSERT INTO trade VALUES (1, 'AMD', 1)");
        CompletableFuture<Void> write = writer.write(BUY, 1, "IBM", 1);
        Thread.sleep(1000); // by when it is likely to be waiting for the key
        first.kill();
        write.join();
      }
      assertEquals("IBM", ask(Server.endpoints(second), "SELECT symbol FROM trade"));
    }
  }

  /** A desk watches its large trades in one symbol while they pour in, and the server that has all its work is killed. */
  @Test
  void tradesPassThroughAKill(@TempDir Path directory) throws Exception {
    String port = "--cluster-listen=127.0.0.1:0";
    String secret = "--cluster-secret-file=" + Files.writeString(directory.resolve("secret"), "sixteen bytes or more");
    try (Server first = new Server(port, secret, "--join=127.0.0.1:0")) {
      String join = "--join=" + ask(Server.endpoints(first), "SELECT name FROM heddle.nodes");
      try (Server second = new Server(port, secret, join); Server third = new Server(port, secret, join)) {
        Endpoints endpoints = Server.endpoints(first, second, third);
        while (!"3".equals(ask(endpoints, "SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up'"))) {
          Thread.sleep(Jdbc.PAUSE_MILLIS);
        }
        ask(endpoints, TRADE + "; CREATE SUBSCRIPTION IF NOT EXISTS audit AS SELECT trade_id FROM trade");
        trade(endpoints, first);
      }
    }
  }

  private static void trade(Endpoints endpoints, Server victim) throws Exception {
    int count = 2000;
    BlockingQueue<RowDelta> large = new LinkedBlockingQueue<>();
    BlockingQueue<RowDelta> audited = new LinkedBlockingQueue<>();
    CountDownLatch reregistered = new CountDownLatch(1);
    try (CQManager manager = new CQManager(endpoints); OrderedWriter writer = new OrderedWriter(endpoints)) {
      endpoints.stickTo(Server.endpoints(victim).order().get(0));
      CQ query = manager.create("SELECT trade_id, symbol, qty FROM trade WHERE symbol = 'IBM' AND qty > 20");
      query.setUpdateInterval(Duration.ofMillis(50));
      LiveResult result = register(manager, "large", query.setCQListener(new CQListener() {
        @Override
        public void afterResultsUpdated(CQUpdate update) {
          large.addAll(update.getDeltas());
        }

        @Override
        public void queryReregistered(LiveResult resumed) {
          reregistered.countDown();
        }
      }));
      register(manager, "audit", manager.create("audit").setCQListener(update -> audited.addAll(update.getDeltas())));
      boolean onVictim = endpoints.order().get(0).equals(Server.endpoints(victim).order().get(0));

      List<CompletableFuture<Void>> writes = new ArrayList<>();
      for (int id = 0; id < count; id++) {
        writes.add(writer.write(BUY, id, id % 2 == 0 ? "IBM" : "AMD", id % 4 == 0 ? 100 : 10));
        if (id == count / 2) {
          writes.get(count / 4).join();
          victim.kill();
        }
      }
      writes.forEach(CompletableFuture::join); // one that took effect twice would break the key

      assertInsertsEach(audited, count, 1);
      assertInsertsEach(large, count, 4);
      assertEquals(count / 4, result.size());
      if (onVictim) {
        reregistered.await();
      }
    }
  }

  private static void assertInsertsEach(BlockingQueue<RowDelta> deltas, int count, int step) throws InterruptedException {
    List<Integer> want = new ArrayList<>();
    List<Integer> got = new ArrayList<>();
    for (int id = 0; id < count; id += step) {
      RowDelta delta = deltas.take();
      assertEquals(RowDelta.Type.INSERT, delta.getType());
      want.add(id);
      got.add((Integer) delta.getNewRow()[0]);
    }
    assertEquals(want, got.stream().sorted().toList());
  }
}
