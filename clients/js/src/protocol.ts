// What the server sends on /v1/live. See docs/http.md.

import type { Notice, Report } from "./error.js";
import type { Column, Value } from "./values.js";

export type Change =
  | { op: "insert"; row: Value[] }
  | { op: "delete"; row: Value[] }
  | { op: "update"; old: Value[]; row: Value[] }
  | { op: "delete"; key: Value[] }
  | { op: "update"; key: Value[]; set: Record<string, Value> };

/** The columns that identify a row, or null if it takes them all. */
export type Key = number[] | null;

export interface Subscribed {
  type: "subscribed";
  columns: Column[];
  key: Key;
  events: boolean;
  durable: boolean;
  compact: boolean;
}

export interface Changes {
  type: "changes";
  key?: Key;
  reset?: true;
  position?: string;
  changes: Change[];
}

/** About a query or a subscription. */
export type Reply =
  | Subscribed
  | Changes
  | { type: "result"; columns: Column[]; rows: Value[][]; tag: string; notices?: Notice[]; transaction?: true }
  | { type: "error"; error: Report; transaction?: true }
  | { type: "notice"; notice: Notice };

export type Message =
  | (Reply & { id: number })
  | { type: "welcome" }
  | { type: "heartbeat"; ready: boolean }
  | { type: "fatal"; error: Report };
