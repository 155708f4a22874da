package com.github.heddledb;

import java.util.List;

/** All that one transaction did to a result, or the net effect of several. */
public final class CQUpdate {
  private final String name;
  private final String position;
  private final boolean reset;
  private final List<RowDelta> deltas;

  CQUpdate(String name, String position, boolean reset, List<RowDelta> deltas) {
    this.name = name;
    this.position = position;
    this.reset = reset;
    this.deltas = List.copyOf(deltas);
  }

  /** Returns the name that the query was registered under. */
  public String getName() {
    return name;
  }

  public String getPosition() {
    return position;
  }

  /** Reports whether a durable subscription has outgrown its queue. The deltas then insert a fresh result. */
  public boolean isReset() {
    return reset;
  }

  public List<RowDelta> getDeltas() {
    return deltas;
  }
}
