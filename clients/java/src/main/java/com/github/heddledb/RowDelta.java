package com.github.heddledb;

/** A row that joins a result, changes in it, or leaves it. */
public final class RowDelta {
  /** What happened to the row. */
  public enum Type {
    INSERT,
    /** The row has the same key, which is its table's or its group's, and other values. */
    UPDATE,
    DELETE
  }

  private final Row before;
  private final Row after;

  RowDelta(Row before, Row after) {
    this.before = before;
    this.after = after;
  }

  public Type getType() {
    if (before == null) {
      return Type.INSERT;
    }
    return after == null ? Type.DELETE : Type.UPDATE;
  }

  /** Returns the row as it was, or null for an insert. */
  public Object[] getOldRow() {
    return before == null ? null : before.values();
  }

  /** Returns the row as it is, or null for a delete. */
  public Object[] getNewRow() {
    return after == null ? null : after.values();
  }

  Row before() {
    return before;
  }

  Row after() {
    return after;
  }

  @Override
  public String toString() {
    return getType() + (before == null ? "" : " " + before) + (after == null ? "" : " " + after);
  }
}
