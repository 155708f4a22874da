import type { Column, Delta, Row, Value } from "@heddledb/client";
import { isNumeric, isTime, magnitude, text } from "./values.ts";

/** A row of a sheet. It stays the same object through updates. */
export interface Line {
  readonly id: number;
  row: Row;
  /** When it came, if that was after the first result. */
  insertedAt?: number;
  /** When each column last changed. */
  changedAt?: number[];
  sortKey: SortKey;
  place: "kept" | "moving" | "gone";
}

type SortKey = number | bigint | string | null;

export interface Order {
  column: number;
  descending: boolean;
}

/** Events never leave a result, so only this many of the latest are shown. */
export const maxEvents = 100_000;

/**
 * The rows of a result, in the order in which they are shown. A delta costs a look-up; putting any number of them
 * in order costs one pass over the rows, when they are next read.
 */
export class Sheet {
  order: Order | undefined;
  readonly changes = { insert: 0, update: 0, delete: 0 };
  #lines: Line[] = [];
  #moving: Line[] = [];
  #byRow = new Map<Row, Line>();
  #made = 0;
  #untidy = false;

  constructor(
    readonly columns: readonly Column[],
    rows: readonly Row[] = [],
    readonly events = false,
  ) {
    for (const row of rows) this.#insert(row);
  }

  apply(deltas: readonly Delta[], now: number): void {
    for (const delta of deltas) {
      this.changes[delta.op]++;
      if (delta.op === "insert") {
        this.#insert(delta.row).insertedAt = now;
        continue;
      }
      const old = delta.op === "update" ? delta.old : delta.row;
      const line = this.#byRow.get(old);
      if (!line) throw new Error(`the result has no row to ${delta.op}`);
      this.#byRow.delete(old);
      if (delta.op === "update") {
        this.#update(line, delta.row, now);
      } else {
        line.place = "gone";
        this.#untidy = true;
      }
    }
    if (this.#moving.length > maxEvents) this.#tidy(); // nobody is looking
  }

  sort(order: Order | undefined): void {
    this.#tidy();
    this.order = order;
    for (const line of this.#lines) line.sortKey = this.#sortKey(line.row);
    this.#lines.sort(this.#compare);
  }

  get lines(): readonly Line[] {
    this.#tidy();
    return this.#lines;
  }

  /** The value of a named column. */
  field(row: Row, name: string): Value {
    return row[this.columns.findIndex((column) => column.name === name)] ?? null;
  }

  #insert(row: Row): Line {
    const line: Line = { id: this.#made++, row, sortKey: null, place: "moving" };
    if (!this.events) this.#byRow.set(row, line);
    this.#moving.push(line);
    this.#untidy = true;
    return line;
  }

  #update(line: Line, row: Row, now: number): void {
    line.changedAt ??= [];
    for (const [i, value] of row.entries()) {
      if (value !== line.row[i] && (typeof value !== "object" || text(value) !== text(line.row[i]))) line.changedAt[i] = now;
    }
    line.row = row;
    this.#byRow.set(row, line);
    if (line.place === "kept" && this.#sortKey(row) !== line.sortKey) {
      line.place = "moving";
      this.#moving.push(line);
      this.#untidy = true;
    }
  }

  /** Merges the lines that are new or have a new sort key into the others. */
  #tidy(): void {
    if (!this.#untidy) return;
    const oldest = this.events ? this.#made - maxEvents : 0;
    const moving = this.#moving.filter((line) => line.place === "moving" && line.id >= oldest);
    for (const line of moving) line.sortKey = this.#sortKey(line.row);
    moving.sort(this.#compare);
    const merged: Line[] = [];
    let next = 0;
    for (const line of this.#lines) {
      if (line.place !== "kept" || line.id < oldest) continue;
      for (let other = moving[next]; other && this.#compare(other, line) < 0; other = moving[++next]) merged.push(other);
      merged.push(line);
    }
    for (const line of moving) line.place = "kept";
    this.#lines = merged.concat(moving.slice(next));
    this.#moving = [];
    this.#untidy = false;
  }

  #sortKey(row: Row): SortKey {
    const column = this.order && this.columns[this.order.column];
    const value = this.order && row[this.order.column];
    if (!column || value === null || value === undefined) return null;
    if (typeof value === "bigint") return value;
    if (!isNumeric(column) && !isTime(column) && column.type !== "interval") return text(value);
    return magnitude(value, column) ?? (/^-|BC$/.test(text(value)) ? -Infinity : Infinity);
  }

  /** NULLs come last. Ties are in order of arrival, but the latest event comes first. */
  #compare = (a: Line, b: Line): number => {
    if (a.sortKey === b.sortKey) return this.events ? b.id - a.id : a.id - b.id;
    if (a.sortKey === null || b.sortKey === null) return a.sortKey === null ? 1 : -1;
    return a.sortKey < b.sortKey === this.order?.descending ? 1 : -1;
  };
}
