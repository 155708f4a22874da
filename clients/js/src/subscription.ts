import type { Client } from "./client.js";
import type { Connection } from "./connection.js";
import { HeddleError, type Notice, ofTheServer } from "./error.js";
import type { Change, Changes, Key, Reply, Subscribed } from "./protocol.js";
import { type Delta, Rows } from "./rows.js";
import { type Column, decoder, type Parameter, type Row } from "./values.js";

export interface SubscribeOptions {
  params?: Parameter[];
  /** At most one commit in this time, with the net change. */
  intervalMillis?: number;
  /** If false, no rows are held, and so a fresh result comes as a reset and not as a difference. */
  keep?: boolean;
  /** The position of a commit to go on from. The rows up to there are not held. */
  after?: string;
  /** The next call waits for a promise that it returns. If it throws, the subscription ends. */
  onCommit?(commit: Commit, subscription: Subscription): void | Promise<void>;
  onNotice?(notice: Notice): void;
  /** The subscription has ended, and not by close. */
  onError?(error: HeddleError): void;
}

export interface Commit {
  position: string;
  /** It is the first that this subscription gives. */
  first: boolean;
  /** Forget all earlier rows, as these replace them. Only a subscription that lacks the whole result says so. */
  reset: boolean;
  deltas: Delta[];
}

/** How many changes may be on their way to the application. The server holds or conflates the rest. */
const credit = 20_000;

/** Follows a query, from one server to the next. */
export class Subscription {
  columns: Column[] = [];
  /** The columns that identify a row, if the query shows any. */
  key: number[] = [];
  /** It gives events, which are not held. */
  events = false;
  /** Of the last commit that the application has finished with. */
  position?: string;
  /** Resolves once the first result has been delivered or, if it is durable or has `after`, once it is being read. */
  readonly ready: Promise<void>;

  readonly #client: Client;
  readonly #sql: string;
  readonly #options: SubscribeOptions;
  readonly #forget: () => void;
  readonly #rows = new Rows();
  #resolve = () => {};
  #reject = (_: HeddleError) => {};

  /** All that happens is done in turn, so that a new connection goes on from the last commit of the old. */
  #turn: Promise<void> = Promise.resolve();
  #ended = false;
  #first = true;
  #whole = false;
  #durable = false;
  #decode = decoder([]);
  #send = (_: object) => {};
  #pending: Pending = { changes: [], reset: false, key: null };
  #spent = 0;
  #acknowledged?: string;
  #acknowledging = false;

  /** @internal */
  constructor(client: Client, sql: string, options: SubscribeOptions, forget: () => void) {
    this.#client = client;
    this.#sql = sql;
    this.#options = options;
    this.#forget = forget;
    this.position = options.after;
    this.ready = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.ready.catch(() => {}); // nobody need wait for it
  }

  get size(): number {
    return this.#rows.size;
  }

  /** The result as of the last commit, in the order in which its rows arrived. An update keeps its place. */
  rows(): Row[] {
    return this.#rows.all();
  }

  /** Resolves once a durable subscription's position is stored. That also happens unasked, a moment after each commit. */
  async acknowledge(): Promise<void> {
    const position = this.position;
    if (this.#durable && position !== undefined) {
      const name = this.#sql.replace(/^\s*subscribe\s|\swith\s*\(.*|;\s*$/gis, "");
      await this.#client.query(`ACKNOWLEDGE ${name} $1`, [position]);
      this.#acknowledged = position;
    }
  }

  close(): void {
    this.#end(new HeddleError({ code: "57014", message: "the subscription is closed" }));
  }

  /** @internal */
  fail(error: HeddleError): void {
    if (!this.#ended) {
      this.#end(error);
      this.#options.onError?.(error);
    }
  }

  /** @internal */
  attach(connection: Connection): void {
    this.#inTurn(() => {
      const { params, intervalMillis, keep = true, after } = this.#options;
      const interval = intervalMillis === undefined ? undefined : `${intervalMillis} milliseconds`;
      const compact = keep && after === undefined;
      const id = connection.request(
        { type: "subscribe", sql: this.#sql, params, interval, after: this.position, compact, credit },
        (reply) => {
          if (reply.type === "error" && ofTheServer(reply.error)) {
            connection.close(reply.error);
          } else {
            this.#inTurn(() => this.#receive(reply));
          }
        },
      );
      this.#send = (message) => connection.send({ ...message, id });
      this.#spent = 0;
    });
  }

  #end(reason: HeddleError): void {
    if (!this.#ended) {
      this.#ended = true;
      this.#send({ type: "cancel" });
      this.#forget();
      this.#reject(reason);
    }
  }

  #inTurn(work: () => void | Promise<void>): void {
    this.#turn = this.#turn
      .then(() => (this.#ended ? undefined : work()))
      .catch((cause) =>
        this.fail(
          cause instanceof HeddleError ? cause : new HeddleError({ code: "38000", message: `${cause}` }, { cause }),
        ),
      );
  }

  #receive(reply: Reply): void | Promise<void> {
    switch (reply.type) {
      case "subscribed":
        return this.#begin(reply);
      case "changes":
        return this.#take(reply);
      case "notice":
        return this.#options.onNotice?.(reply.notice);
      case "error":
        throw new HeddleError(reply.error);
    }
  }

  #begin({ columns, key, events, durable, compact }: Subscribed): void {
    if (!this.#first && JSON.stringify(columns) !== JSON.stringify(this.columns)) {
      throw new HeddleError({ code: "55000", message: "the columns of the query have changed" });
    }
    this.columns = columns;
    this.key = key ?? [];
    this.events = events;
    this.#durable = durable;
    this.#whole = compact;
    this.#decode = decoder(columns);
    this.#pending = { changes: [], reset: false, key };
    if (durable || this.#options.after !== undefined) {
      this.#resolve();
    }
  }

  async #take(part: Changes): Promise<void> {
    const pending = this.#pending;
    if (part.key !== undefined) {
      pending.key = part.key;
    }
    if (part.reset) {
      pending.changes = [];
      pending.reset = true;
    }
    for (const change of part.changes) {
      pending.changes.push(change);
    }
    if (part.position !== undefined) {
      this.#pending = { changes: [], reset: false, key: pending.key };
      await this.#deliver(pending, part.position);
    }
    this.#spent += part.changes.length + 1;
    if (this.#spent >= credit / 2) {
      this.#send({ type: "credit", credit: this.#spent });
      this.#spent = 0;
    }
  }

  async #deliver(pending: Pending, position: string): Promise<void> {
    const commit = { position, first: this.#first, reset: pending.reset && !this.#whole, deltas: this.#apply(pending) };
    this.#first = false;
    if (commit.first || commit.reset || commit.deltas.length > 0) {
      await this.#options.onCommit?.(commit, this);
    }
    this.position = position;
    this.#resolve();
    if (this.#durable) {
      this.#keepAcknowledging();
    }
  }

  #apply({ changes, reset, key }: Pending): Delta[] {
    const rows = this.events || this.#options.keep === false ? new Rows() : this.#rows;
    this.key = key ?? [];
    rows.useKey(key);
    if (reset && this.#whole) {
      const fresh = new Rows();
      fresh.useKey(key);
      fresh.apply(changes, this.#decode);
      return rows.replace(fresh.all());
    }
    if (reset) {
      rows.clear();
    }
    return rows.apply(changes, this.#decode);
  }

  /** Has one acknowledgement under way at a time, and none in the application's own transaction. */
  async #keepAcknowledging(): Promise<void> {
    if (this.#acknowledging) {
      return;
    }
    this.#acknowledging = true;
    try {
      while (this.#acknowledged !== this.position && !this.#client.inTransaction) {
        await this.acknowledge();
      }
    } catch {
      // The next commit tries again, and so does resuming.
    }
    this.#acknowledging = false;
  }
}

/** The commit that is arriving. */
interface Pending {
  changes: Change[];
  reset: boolean;
  key: Key;
}
