package com.github.heddledb;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Properties;

/** The servers of a cluster, and the way to choose among them. It is safe for concurrent use. */
public final class Endpoints {
  /** Which server is tried first. If it fails, so are the others. */
  public enum Policy {
    /** The last one that answered, and at first the earliest in the list. */
    STICKY,
    /** Each in turn. */
    ROUND_ROBIN,
    RANDOM
  }

  private static final String CONNECT_TIMEOUT_SECONDS = "5";

  private final List<String> addresses;
  private final Policy policy;
  private final Properties properties = new Properties();
  private int next;

  /** Takes addresses of the form {@code host:port}, and pgjdbc's properties, such as {@code user} and {@code sslmode}. */
  public Endpoints(List<String> addresses, Policy policy, Properties properties) {
    if (addresses.isEmpty()) {
      throw new IllegalArgumentException("there must be at least one address");
    }
    this.addresses = List.copyOf(addresses);
    this.policy = policy;
    this.properties.setProperty("loginTimeout", CONNECT_TIMEOUT_SECONDS);
    properties.stringPropertyNames().forEach(name -> this.properties.setProperty(name, properties.getProperty(name)));
  }

  /** Returns an ordinary JDBC connection to a server that knows of an owner. It tries each once. */
  public Connection connect() throws SQLException {
    SQLException failure = new SQLTransientConnectionException("no server of " + addresses + " can serve", "08001");
    for (String address : order()) {
      try {
        Connection connection = connectTo(address);
        stickTo(address);
        return connection;
      } catch (SQLException e) {
        if (!Jdbc.passing(e)) {
          throw e;
        }
        failure.addSuppressed(e);
      }
    }
    throw failure;
  }

  private Connection connectTo(String address) throws SQLException {
    Connection connection = DriverManager.getConnection("jdbc:postgresql://" + address + "/heddle", properties);
    try {
      Jdbc.requireOwner(connection);
      return connection;
    } catch (SQLException e) {
      Jdbc.abandon(connection);
      throw e;
    }
  }

  synchronized List<String> order() {
    List<String> order = new ArrayList<>(addresses);
    Collections.rotate(order, -next);
    if (policy == Policy.RANDOM) {
      Collections.shuffle(order);
    } else if (policy == Policy.ROUND_ROBIN) {
      next = (next + 1) % order.size();
    }
    return order;
  }

  synchronized void stickTo(String address) {
    if (policy == Policy.STICKY) {
      next = addresses.indexOf(address);
    }
  }
}
