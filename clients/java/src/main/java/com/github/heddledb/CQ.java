package com.github.heddledb;

import java.time.Duration;
import java.util.regex.Pattern;

/** A continuous query, as {@link CQManager#create} returns it. What is set after it is registered has no effect. */
public final class CQ {
  private static final Pattern NAME = Pattern.compile("\\s*(?:[\\p{L}\\p{N}_$.]|\"[^\"]*\")++\\s*");

  private final String sql;
  private final Object[] parameters;
  private Duration interval = Duration.ZERO;
  private CQListener listener = update -> { };

  CQ(String sql, Object[] parameters) {
    this.sql = sql;
    this.parameters = parameters.clone();
  }

  /** Allows at most one update in that time, which is the net change since the one before. Zero gives every commit. */
  public CQ setUpdateInterval(Duration interval) {
    if (interval.isNegative()) {
      throw new IllegalArgumentException("the interval is negative");
    }
    this.interval = interval;
    return this;
  }

  public CQ setCQListener(CQListener listener) {
    this.listener = listener;
    return this;
  }

  /** Returns what follows SUBSCRIBE. */
  String subject() {
    return NAME.matcher(sql).matches() ? sql : "(" + sql.strip().replaceFirst(";$", "") + "\n)";
  }

  Object[] parameters() {
    return parameters;
  }

  Duration interval() {
    return interval;
  }

  CQListener listener() {
    return listener;
  }
}
