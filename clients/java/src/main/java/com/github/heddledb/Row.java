package com.github.heddledb;

import java.sql.Array;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;

/** A row of a result. Rows are equal if their texts are, since not all of JDBC's values can be compared. */
final class Row {
  /** How many of a subscription's columns come before the query's own. */
  static final int LEADING_COLUMNS = 2;

  private final String[] texts;
  private final Object[] values;

  Row(ResultSet rows, int width) throws SQLException {
    texts = new String[width];
    values = new Object[width];
    for (int i = 0; i < width; i++) {
      texts[i] = rows.getString(LEADING_COLUMNS + 1 + i);
      Object value = rows.getObject(LEADING_COLUMNS + 1 + i);
      values[i] = value instanceof Array array ? array.getArray() : value;
    }
  }

  Object[] values() {
    return values.clone();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Row row && Arrays.equals(texts, row.texts);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(texts);
  }

  @Override
  public String toString() {
    return Arrays.toString(texts);
  }
}
