package com.github.heddledb;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;

/** What continuous queries and writers both need of a connection. */
final class Jdbc {
  /** How long a server may take over a statement that does no work, before it counts as hung. */
  static final int SILENCE_MILLIS = 5000;
  /** The rest before a server is tried again. */
  static final int PAUSE_MILLIS = 100;

  private Jdbc() {}

  static String code(SQLException e) {
    return Objects.requireNonNullElse(e.getSQLState(), "");
  }

  /** Reports whether a failure is of a server or a moment, and not of the statement. */
  static boolean passing(SQLException e) {
    String code = code(e);
    boolean lost = code.startsWith("08") && !"08004".equals(code) && !"08P01".equals(code); // those are refusals
    return lost || code.startsWith("40") || code.startsWith("57P") || "53300".equals(code);
  }

  /** Fails on a server that is cut off, where subscriptions would just go quiet. */
  static void requireOwner(Connection connection) throws SQLException {
    int timeout = connection.getNetworkTimeout();
    connection.setNetworkTimeout(Runnable::run, SILENCE_MILLIS);
    try (Statement statement = connection.createStatement();
        ResultSet owner = statement.executeQuery("SELECT FROM heddle.partitions WHERE id = 0 AND owner IS NOT NULL")) {
      if (!owner.next()) {
        throw new SQLException("the server knows of no owner", "57P03");
      }
    }
    connection.setNetworkTimeout(Runnable::run, timeout);
  }

  static void bind(PreparedStatement statement, Object... parameters) throws SQLException {
    for (int i = 0; i < parameters.length; i++) {
      statement.setObject(i + 1, parameters[i]);
    }
  }

  /** Ends a connection, which may be null, from any thread and without waiting for its server. */
  static void abandon(Connection connection) {
    try {
      if (connection != null) {
        connection.abort(Runnable::run);
      }
    } catch (SQLException e) {
      throw new IllegalStateException("a connection cannot be ended", e);
    }
  }
}
