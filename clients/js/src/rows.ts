import type { Change, Key } from "./protocol.js";
import { identify, type Row, type Value } from "./values.js";

/** An old or deleted row is the very object that was delivered earlier, if the subscription keeps its rows. */
export type Delta = { op: "insert"; row: Row } | { op: "delete"; row: Row } | { op: "update"; old: Row; row: Row };

/** A row's place in the result, which an update keeps. */
interface Place {
  row: Row;
}

/** A result, in the order in which its rows arrived. */
export class Rows {
  readonly #places = new Set<Place>();
  #index = new Map<string, Place[]>();
  #key: Key = null;

  get size(): number {
    return this.#places.size;
  }

  all(): Row[] {
    return Array.from(this.#places, (place) => place.row);
  }

  useKey(key: Key): void {
    if (JSON.stringify(key) !== JSON.stringify(this.#key)) {
      this.#key = key;
      this.#reindex();
    }
  }

  clear(): void {
    this.#places.clear();
    this.#index.clear();
  }

  /** Makes a commit's changes. A row that it lacks is no fault, unless the change does not say what that was. */
  apply(changes: Change[], decode: (row: Value[]) => Row): Delta[] {
    // Without a key, an update may give a row the likeness of one that the commit has yet to change.
    const arrivals: Place[] = [];
    const deltas = changes.map((change): Delta => {
      if (change.op === "insert") {
        return { op: "insert", row: this.#put(undefined, decode(change.row), arrivals) };
      }
      const given = "key" in change ? undefined : decode(change.op === "update" ? change.old : change.row);
      const identity = "key" in change ? identify(change.key) : this.#identify(given ?? []);
      if (!this.#index.has(identity)) {
        this.#enter(arrivals.splice(0)); // a first result that had an error is mended in the same commit
      }
      const place = this.#take(identity);
      const old = place?.row ?? given;
      if (!old) {
        throw new Error("the server has changed a row that is not in the result");
      }
      if (change.op === "update") {
        const row = decode("set" in change ? Object.assign([...old], change.set) : change.row);
        return { op: "update", old, row: this.#put(place, row, arrivals) };
      }
      if (place) {
        this.#places.delete(place);
      }
      return { op: "delete", row: old };
    });
    this.#enter(arrivals);
    return deltas;
  }

  /** Takes a fresh result, and returns how it differs. */
  replace(rows: Row[]): Delta[] {
    const deltas: Delta[] = [];
    for (const row of rows) {
      const place = this.#take(this.#identify(row));
      if (!place) {
        deltas.push({ op: "insert", row });
      } else if (this.#key && identify(place.row) !== identify(row)) {
        deltas.push({ op: "update", old: place.row, row });
        place.row = row;
      }
    }
    const gone = [...this.#index.values()].flat();
    for (const place of gone) {
      this.#places.delete(place);
    }
    for (const delta of deltas) {
      if (delta.op === "insert") {
        this.#places.add({ row: delta.row });
      }
    }
    this.#reindex();
    return [...gone.map(({ row }): Delta => ({ op: "delete", row })), ...deltas];
  }

  #identify(row: Row): string {
    return identify(this.#key?.map((column) => row[column] ?? null) ?? row);
  }

  #put(place: Place | undefined, row: Row, arrivals: Place[]): Row {
    const own = place ?? { row };
    own.row = row;
    this.#places.add(own);
    arrivals.push(own);
    return row;
  }

  #enter(places: Iterable<Place>): void {
    for (const place of places) {
      const identity = this.#identify(place.row);
      const alike = this.#index.get(identity);
      if (alike) {
        alike.push(place);
      } else {
        this.#index.set(identity, [place]);
      }
    }
  }

  /** Takes a place out of the index. */
  #take(identity: string): Place | undefined {
    const alike = this.#index.get(identity);
    if (alike?.length === 1) {
      this.#index.delete(identity);
    }
    return alike?.pop();
  }

  #reindex(): void {
    this.#index = new Map();
    this.#enter(this.#places);
  }
}
