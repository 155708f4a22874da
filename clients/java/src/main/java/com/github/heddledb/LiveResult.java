package com.github.heddledb;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The current result of a query, which changes a whole commit at a time. It is safe for concurrent use. That of events or
 * of a durable subscription has no rows.
 */
public final class LiveResult {
  private final Map<Long, Row> rows = new LinkedHashMap<>();
  private final Map<Row, Deque<Long>> places = new HashMap<>();
  private long joined;
  private List<String> columnNames = List.of();

  LiveResult() { }

  public synchronized List<String> getColumnNames() {
    return columnNames;
  }

  /** Returns a copy of the rows, in the order in which they joined. An update keeps its place. */
  public synchronized List<Object[]> getRows() {
    return rows.values().stream().map(Row::values).toList();
  }

  public synchronized int size() {
    return rows.size();
  }

  synchronized void setColumnNames(List<String> names) {
    columnNames = List.copyOf(names);
  }

  synchronized void apply(List<RowDelta> deltas) {
    for (RowDelta delta : deltas) {
      long place = delta.before() == null ? joined++ : vacate(delta.before());
      if (delta.after() == null) {
        rows.remove(place);
      } else {
        rows.put(place, delta.after());
        places.computeIfAbsent(delta.after(), row -> new ArrayDeque<>(1)).add(place);
      }
    }
  }

  private long vacate(Row row) {
    Deque<Long> copies = places.get(row);
    if (copies.size() == 1) {
      places.remove(row);
    }
    return copies.removeLast();
  }

  /** Returns the deletes and inserts that lead to a fresh result. */
  synchronized List<RowDelta> differenceFrom(List<RowDelta> fresh) {
    Map<Row, Integer> surplus = new HashMap<>();
    places.forEach((row, copies) -> surplus.put(row, copies.size()));
    List<RowDelta> inserts = fresh.stream().filter(insert -> surplus.merge(insert.after(), -1, Integer::sum) < 0).toList();
    List<RowDelta> difference = new ArrayList<>();
    for (Row row : rows.values()) {
      if (surplus.merge(row, -1, Integer::sum) >= 0) {
        difference.add(new RowDelta(row, null));
      }
    }
    difference.addAll(inserts);
    return difference;
  }
}
