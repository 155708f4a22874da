package com.github.heddledb;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Keeps continuous queries running on whichever server is up. Each has a thread and a connection of its own. It is safe
 * for concurrent use.
 */
public final class CQManager implements AutoCloseable {
  private final Endpoints endpoints;
  private final Map<String, Registration> registered = new ConcurrentHashMap<>();

  public CQManager(Endpoints endpoints) {
    this.endpoints = endpoints;
  }

  /** Takes a query with {@code ?} for each parameter, or the name of a table, stream, view or durable subscription. */
  public CQ create(String sql, Object... parameters) {
    return new CQ(sql, parameters);
  }

  /** Starts a query, and returns once the live result has its first rows. The listener hears of all later changes. */
  public LiveResult register(String name, CQ query) throws SQLException, InterruptedException {
    Registration registration = new Registration(name, query, endpoints, ended -> registered.remove(name, ended));
    if (registered.putIfAbsent(name, registration) != null) {
      throw new SQLException("a query is already registered as " + name, "42710");
    }
    return registration.start();
  }

  /** Ends a query, if there is one of that name. A call of its listener that is under way is not waited for. */
  public void unregister(String name) {
    Registration registration = registered.remove(name);
    if (registration != null) {
      registration.stop();
    }
  }

  /** Ends all queries. */
  @Override
  public void close() {
    List.copyOf(registered.keySet()).forEach(this::unregister);
  }
}
