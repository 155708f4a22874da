package com.github.heddledb;

import java.sql.SQLException;

/** Hears of a query's changes, on that query's own thread. An exception that it throws ends the query. */
@FunctionalInterface
public interface CQListener {
  /** Is called while the live result is still as it was. */
  default void beforeResultsUpdated(CQUpdate update) { }

  /** Is called once the live result shows the update. */
  void afterResultsUpdated(CQUpdate update);

  /** Is called when the query has resumed after the loss of its server, before any later update. */
  default void queryReregistered(LiveResult result) { }

  /** Is called once if the query ends for a reason that another server would not cure. By default it logs that. */
  default void queryFailed(String name, SQLException cause) {
    System.getLogger(CQListener.class.getName()).log(System.Logger.Level.ERROR, "the query " + name + " has ended", cause);
  }
}
