package com.github.heddledb;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;

/** A query that is running: a cursor on one server after another, each resuming after the last whole commit. */
final class Registration {
  private static final String FETCH = "FETCH 4096 FROM c WITH (timeout = '1 s')";
  /** How many quiet seconds in a row a server may be without an owner, which outlasts an election. */
  private static final int MAX_STRIKES = 3;

  private final String name;
  private final String subject;
  private final Object[] parameters;
  private final Duration interval;
  private final CQListener listener;
  private final Endpoints endpoints;
  private final Consumer<Registration> onEnd;
  private final LiveResult result = new LiveResult();
  private final CompletableFuture<LiveResult> started = new CompletableFuture<>();
  private volatile boolean stopped;
  private volatile Connection connection;

  // For its thread.
  private boolean durable;
  private boolean keepsRows;
  private String position;
  private final List<RowDelta> deltas = new ArrayList<>();
  private boolean reset;
  private Row before;

  Registration(String name, CQ query, Endpoints endpoints, Consumer<Registration> onEnd) {
    this.name = name;
    this.subject = query.subject();
    this.parameters = query.parameters();
    this.interval = query.interval();
    this.listener = query.listener();
    this.endpoints = endpoints;
    this.onEnd = onEnd;
  }

  LiveResult start() throws SQLException, InterruptedException {
    Thread thread = new Thread(this::run, "heddle-query-" + name);
    thread.setDaemon(true);
    thread.start();
    try {
      return started.get();
    } catch (ExecutionException e) {
      throw (SQLException) e.getCause();
    } catch (InterruptedException e) {
      stop();
      throw e;
    }
  }

  void stop() {
    stopped = true;
    Jdbc.abandon(connection);
  }

  private void run() {
    SQLException cause = new SQLException("the query was unregistered", "57014");
    try {
      while (!stopped) {
        followOneServer();
        Thread.sleep(Jdbc.PAUSE_MILLIS);
      }
    } catch (SQLException e) {
      cause = e;
    } catch (RuntimeException | InterruptedException e) {
      cause = new SQLException("the query's thread has failed: " + e, "38000", e);
    }
    onEnd.accept(this);
    if (!started.completeExceptionally(cause) && !stopped) {
      listener.queryFailed(name, cause);
    }
  }

  /** Returns when the server is lost, unless the query has yet to start. */
  private void followOneServer() throws SQLException {
    try {
      connection = endpoints.connect();
      Statement statement = connection.createStatement();
      declare(statement);
      for (int strikes = 0; !stopped; ) {
        strikes = fetch(statement) ? 0 : strike(strikes);
      }
    } catch (SQLException e) {
      if (!Jdbc.passing(e) || !started.isDone()) {
        throw e;
      }
    } finally {
      Jdbc.abandon(connection);
    }
  }

  private int strike(int strikes) throws SQLException {
    try {
      Jdbc.requireOwner(connection);
      return 0;
    } catch (SQLException e) {
      if (strikes + 1 == MAX_STRIKES) {
        throw e;
      }
      return strikes + 1;
    }
  }

  private void declare(Statement statement) throws SQLException {
    String options = "markers = true";
    if (!interval.isZero()) { // a durable subscription has an interval of its own
      options += ", interval = '" + interval.toNanos() / 1000 + " microseconds'";
    }
    if (position != null) {
      options += ", after = " + statement.enquoteLiteral(position);
    }
    String sql = "DECLARE c CURSOR FOR SUBSCRIBE " + subject + " WITH (" + options + ")";
    try (PreparedStatement declaration = connection.prepareStatement(sql)) {
      Jdbc.bind(declaration, parameters);
      declaration.execute();
    }
    connection.setNetworkTimeout(Runnable::run, 2 * Jdbc.SILENCE_MILLIS);
    deltas.clear();
    reset = false;
    if (started.isDone()) {
      listener.queryReregistered(result);
      return;
    }
    try (ResultSet kind = statement.executeQuery("WAIT WITH (timeout = '5 s')")) {
      durable = kind.next() && kind.getBoolean("durable");
      keepsRows = !durable && !kind.getBoolean("events");
    }
    if (durable) { // its first commit may be one of changes
      started.complete(result);
    }
  }

  /** Reports whether there were any rows. */
  private boolean fetch(Statement statement) throws SQLException {
    String last = position;
    boolean any = false;
    try (ResultSet rows = statement.executeQuery(FETCH)) {
      List<String> names = new ArrayList<>();
      for (int i = Row.LEADING_COLUMNS + 1; i <= rows.getMetaData().getColumnCount(); i++) {
        names.add(rows.getMetaData().getColumnLabel(i));
      }
      result.setColumnNames(names);
      for (; !stopped && rows.next(); any = true) {
        take(rows, names.size());
      }
    }
    if (durable && position != null && !position.equals(last)) {
      statement.execute("ACKNOWLEDGE " + subject + " " + statement.enquoteLiteral(position));
    }
    return any;
  }

  private void take(ResultSet rows, int width) throws SQLException {
    switch (rows.getString("_op")) {
      case "insert" -> deltas.add(new RowDelta(null, new Row(rows, width)));
      case "delete" -> deltas.add(new RowDelta(new Row(rows, width), null));
      case "before" -> before = new Row(rows, width);
      case "update" -> deltas.add(new RowDelta(before, new Row(rows, width)));
      case "reset" -> {
        deltas.clear();
        reset = true;
      }
      default -> deliver(rows.getString("_pos"));
    }
  }

  private void deliver(String at) {
    CQUpdate update = new CQUpdate(name, at, reset && !keepsRows, reset && keepsRows ? result.differenceFrom(deltas) : deltas);
    boolean news = started.isDone() && (update.isReset() || !update.getDeltas().isEmpty());
    if (news) {
      listener.beforeResultsUpdated(update);
    }
    if (keepsRows) {
      result.apply(update.getDeltas());
    }
    if (news) {
      listener.afterResultsUpdated(update);
    }
    deltas.clear();
    reset = false;
    position = at;
    started.complete(result);
  }
}
