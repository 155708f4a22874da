package com.github.heddledb;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Pattern;

/**
 * Makes writes in the background, in order and exactly once. Those that are waiting go together as one numbered
 * transaction, which is sent again, to any server, until its outcome is known. It is safe for concurrent use.
 */
public final class OrderedWriter implements AutoCloseable {
  /** Bounds what is held while the cluster is away. */
  private static final int MAX_WAITING = 16384;
  private static final int MAX_BATCH = 512;
  /** How long a server may be silent, as behind another's lock, before the batch is sent to the next. */
  private static final int PATIENCE_MILLIS = 15000;
  private static final String NUMBER = "SELECT set_config('heddle.writer', ?, true), set_config('heddle.sequence', ?, false)";
  /** Finds a statement that would end the transaction that it shares with other writes. */
  private static final Pattern DELIMITER = Pattern.compile("(?i)\\s*(begin|start|commit|end|rollback|abort)\\b");

  private record Write(String sql, Object[] parameters, CompletableFuture<Void> outcome) { }

  private final Endpoints endpoints;
  private final BlockingQueue<Write> waiting = new LinkedBlockingQueue<>(MAX_WAITING);
  private final Thread sender = new Thread(this::run, "heddle-writer");
  private volatile boolean closed;
  private volatile Connection connection;

  // For the sender.
  private String name;
  private long sequence;

  public OrderedWriter(Endpoints endpoints) {
    this.endpoints = endpoints;
    rename();
    sender.setDaemon(true);
    sender.start();
  }

  /**
   * Takes a statement that writes and gives no rows, with {@code ?} for each parameter. It waits only if 16,384 are waiting
   * already. The future ends, after those of earlier writes, when it is committed or with the server's reason for rejecting it.
   */
  public CompletableFuture<Void> write(String sql, Object... parameters) throws InterruptedException {
    if (DELIMITER.matcher(sql).lookingAt()) {
      return CompletableFuture.failedFuture(new SQLException("a writer makes its own transactions", "22023"));
    }
    Write write = new Write(sql, parameters.clone(), new CompletableFuture<>());
    waiting.put(write);
    if (closed) {
      giveUp(new ArrayList<>());
    }
    return write.outcome();
  }

  /** Gives up the writes that are not yet acknowledged, which fail with 40003. To lose none, wait for the last first. */
  @Override
  public void close() {
    closed = true;
    sender.interrupt();
    Jdbc.abandon(connection);
  }

  private void run() {
    List<Write> batch = new ArrayList<>();
    try {
      while (!closed) {
        batch.add(waiting.take());
        waiting.drainTo(batch, MAX_BATCH - 1);
        commit(batch);
        batch.clear();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      closed = true;
      Jdbc.abandon(connection);
      giveUp(batch);
    }
  }

  private void giveUp(List<Write> writes) {
    waiting.drainTo(writes);
    fail(writes, new SQLException("the writer was closed before the write was acknowledged", "40003"));
  }

  /** Finds a write that is rejected by halving the batch. */
  private void commit(List<Write> batch) throws InterruptedException {
    try {
      persist(batch);
      sequence++;
      batch.forEach(write -> write.outcome().complete(null));
    } catch (SQLException e) {
      if (batch.size() == 1 || "40003".equals(e.getSQLState())) {
        fail(batch, e);
      } else {
        commit(batch.subList(0, batch.size() / 2));
        commit(batch.subList(batch.size() / 2, batch.size()));
      }
    }
  }

  private void persist(List<Write> batch) throws SQLException, InterruptedException {
    for (boolean doubt = false; ; Thread.sleep(Jdbc.PAUSE_MILLIS)) {
      boolean committing = false;
      try {
        send(batch);
        committing = true;
        connection.commit();
        return;
      } catch (SQLException e) {
        recover(Jdbc.passing(e));
        if (Jdbc.passing(e)) {
          doubt |= committing && !"40001".equals(e.getSQLState()) && !"40P01".equals(e.getSQLState());
        } else if (doubt && "HD001".equals(e.getSQLState())) {
          return;
        } else if (doubt) {
          rename();
          throw new SQLException("the outcome is unknown: the answer was lost, and a repeat was rejected", "40003", e);
        } else if (sequence > 0 && "55000".equals(e.getSQLState())) {
          rename(); // the server has forgotten the name, or the last batch wrote nothing
        } else {
          throw e;
        }
      }
    }
  }

  private void send(List<Write> batch) throws SQLException {
    if (connection == null) {
      connection = endpoints.connect();
      connection.setAutoCommit(false);
      connection.setNetworkTimeout(Runnable::run, PATIENCE_MILLIS);
    }
    try (PreparedStatement number = connection.prepareStatement(NUMBER)) {
      Jdbc.bind(number, name, Long.toString(sequence + 1));
      number.execute();
    }
    for (int i = 0; i < batch.size(); ) {
      String sql = batch.get(i).sql();
      try (PreparedStatement statement = connection.prepareStatement(sql)) {
        for (; i < batch.size() && batch.get(i).sql().equals(sql); i++) {
          Jdbc.bind(statement, batch.get(i).parameters());
          statement.addBatch();
        }
        statement.executeBatch();
      } catch (AssertionError e) { // with assertions on, that is how pgjdbc reports a connection lost in a batch
        if (!connection.isClosed()) {
          throw e;
        }
        throw new SQLException("the connection was lost", "08006", e);
      }
    }
  }

  /** Ends the transaction that has failed, and the connection too if another server may do better. */
  private void recover(boolean move) {
    try {
      if (connection != null && !move) {
        connection.rollback();
        return;
      }
    } catch (SQLException e) {
      // Ending the connection rolls back too.
    }
    Jdbc.abandon(connection);
    connection = null;
  }

  private void rename() {
    name = UUID.randomUUID().toString();
    sequence = 0;
  }

  private static void fail(List<Write> writes, SQLException cause) {
    writes.forEach(write -> write.outcome().completeExceptionally(cause));
  }
}
