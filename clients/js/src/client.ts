import { Connection, type ConnectionOptions } from "./connection.js";
import { HeddleError, type Notice } from "./error.js";
import { type SubscribeOptions, Subscription } from "./subscription.js";
import { type Column, decoder, type Parameter, type Row } from "./values.js";

export interface ClientOptions extends ConnectionOptions {
  /** The HTTP port of a server, such as "http://localhost:30380", or those of a cluster, which are tried in order. */
  url: string | string[];
}

export type State = "open" | "reconnecting" | "closed";

export interface Result {
  columns: Column[];
  rows: Row[];
  tag: string;
  notices: Notice[];
}

/** The pause between rounds of all the servers doubles from the first to the last. */
const firstPauseMillis = 100;
const lastPauseMillis = 3_000;

const closed = { code: "08003", message: "the client is closed" };
const cancelled = { code: "57014", message: "canceling statement due to user request" };

/** Connects to the first of the servers that answers. */
export async function connect(options: ClientOptions): Promise<Client> {
  const client = new Client(options);
  await client.open();
  return client;
}

/** A session on one server at a time, with any number of subscriptions. It must be closed. */
export class Client {
  state: State = "reconnecting";
  /** Why it is not open. */
  error?: HeddleError;
  /** Of the server that it is connected to, or last was. */
  url = "";
  readonly user: string;

  readonly #options: ClientOptions;
  readonly #urls: string[];
  readonly #listeners = new Set<(state: State) => void>();
  readonly #subscriptions = new Set<Subscription>();
  /** Those who wait for an answer, and must be told if none will come. */
  readonly #awaiting = new Set<(reason: HeddleError) => void>();
  #connection?: Connection;
  #transaction: "none" | "open" | "lost" = "none";
  #next = 0;
  #pause?: ReturnType<typeof setTimeout>;

  /** @internal */
  constructor(options: ClientOptions) {
    this.#options = options;
    this.#urls = [options.url].flat();
    this.user = options.user ?? "";
    if (this.#urls.map(endpoint).length === 0) {
      throw new TypeError("there is no url to connect to");
    }
  }

  /** Calls a listener at each change of state, until the function that it returns is called. */
  onState(listener: (state: State) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /**
   * Runs statements, in the order of the calls, and returns the result of the last. It is never sent twice: if the
   * connection is lost before the answer, it fails with 08007, and may or may not have been done.
   */
  query(sql: string, params: Parameter[] = [], { signal }: { signal?: AbortSignal } = {}): Promise<Result> {
    return new Promise((resolve, reject) => {
      let cancel = () => fail(new HeddleError(cancelled));
      const abort = () => cancel();
      const cleanups: (() => void)[] = [() => signal?.removeEventListener("abort", abort)];
      const settle = () => {
        for (const cleanup of cleanups.splice(0)) {
          cleanup();
        }
      };
      const fail = (error: unknown) => {
        settle();
        reject(error);
      };
      const send = (connection: Connection) => {
        this.#checkTransaction(sql);
        const lose = (cause: HeddleError) =>
          fail(new HeddleError({ code: "08007", message: `the outcome is unknown: ${cause.message}` }, { cause }));
        const id = connection.request({ type: "query", sql, params }, (reply) => {
          if (reply.type === "result") {
            this.#transaction = reply.transaction ? "open" : "none";
            settle();
            const { columns, tag, notices = [] } = reply;
            resolve({ columns, rows: reply.rows.map(decoder(columns)), tag, notices });
          } else if (reply.type === "error") {
            this.#transaction = reply.transaction ? "open" : "none";
            fail(new HeddleError(reply.error));
          }
        });
        cancel = () => connection.send({ type: "cancel", id });
        this.#awaiting.add(lose);
        cleanups.push(() => this.#awaiting.delete(lose));
      };
      if (signal?.aborted) {
        return abort();
      }
      signal?.addEventListener("abort", abort);
      cleanups.push(this.#whenOpen(send, fail));
    });
  }

  /** Follows a query, or the table, view, stream or durable subscription that it names. */
  subscribe(sql: string, options: SubscribeOptions = {}): Subscription {
    const subscription: Subscription = new Subscription(this, sql, options, () =>
      this.#subscriptions.delete(subscription),
    );
    this.#subscriptions.add(subscription);
    if (this.state === "closed") {
      queueMicrotask(() => subscription.fail(this.error ?? new HeddleError(closed)));
    } else if (this.state === "open" && this.#connection) {
      subscription.attach(this.#connection);
    }
    return subscription;
  }

  close(): void {
    for (const subscription of this.#subscriptions) {
      subscription.close();
    }
    this.#end(new HeddleError(closed));
  }

  /** @internal Tries each server once. */
  async open(): Promise<void> {
    for (let left = this.#urls.length; this.state !== "closed"; left--) {
      const url = this.#urls[this.#next++ % this.#urls.length] as string;
      const connection = new Connection(endpoint(url), this.#options, this.#urls.length > 1);
      this.#connection = connection;
      try {
        await connection.opened;
      } catch (error) {
        if (left === 1 || refusesLogin(error)) {
          throw error;
        }
        continue;
      }
      return this.#adopt(connection, url);
    }
  }

  #adopt(connection: Connection, url: string): void {
    this.url = url;
    connection.ended.then((reason) => {
      if (this.#transaction === "open") {
        this.#transaction = "lost";
      }
      this.#become("reconnecting", reason);
      for (const lose of this.#awaiting) {
        lose(reason);
      }
      this.#reconnect(firstPauseMillis);
    });
    for (const subscription of this.#subscriptions) {
      subscription.attach(connection);
    }
    this.#become("open", undefined);
  }

  #reconnect(pauseMillis: number): void {
    if (this.state === "closed") {
      return;
    }
    const retry = (error: HeddleError) => {
      if (refusesLogin(error)) {
        this.#end(error);
      } else if (this.state !== "closed") {
        this.error = error;
        this.#reconnect(Math.min(2 * pauseMillis, lastPauseMillis));
      }
    };
    // At random, so that the clients of a server that has failed do not all come at once.
    this.#pause = setTimeout(() => this.open().catch(retry), pauseMillis * (0.5 + Math.random() / 2));
  }

  #end(reason: HeddleError): void {
    this.#become("closed", reason);
    clearTimeout(this.#pause);
    for (const subscription of this.#subscriptions) {
      subscription.fail(reason);
    }
    this.#connection?.close(closed);
  }

  #become(state: State, error: HeddleError | undefined): void {
    if (this.state !== "closed") {
      this.state = state;
      this.error = error;
      for (const listener of [...this.#listeners]) {
        listener(state);
      }
    }
  }

  /** Calls send once there is a connection, or else fail. It returns the way to stop waiting. */
  #whenOpen(send: (connection: Connection) => void, fail: (error: unknown) => void): () => void {
    const attempt = () => {
      try {
        if (this.state === "open" && this.#connection) {
          send(this.#connection);
        } else {
          fail(this.error);
        }
      } catch (error) {
        fail(error);
      }
    };
    if (this.state !== "reconnecting") {
      attempt();
      return () => {};
    }
    const finish = () => {
      stop();
      attempt();
    };
    const timer = setTimeout(finish, this.#options.timeoutMillis ?? 10_000);
    const unlisten = this.onState(finish);
    const stop = () => {
      clearTimeout(timer);
      unlisten();
    };
    return stop;
  }

  /** Keeps the rest of a transaction from being committed without its start. */
  #checkTransaction(sql: string): void {
    if (this.#transaction !== "lost") {
      return;
    }
    const rollsBack = /^\s*(rollback|abort)(\s+(work|transaction))?\s*(;|$)/i.test(sql);
    if (rollsBack || /^\s*(commit|end)\b/i.test(sql)) {
      this.#transaction = "none";
    }
    if (!rollsBack) {
      const hint = "End it with ROLLBACK, and try again.";
      throw new HeddleError({ code: "40001", message: "the transaction was lost with its connection", hint });
    }
  }

  /** @internal */
  get inTransaction(): boolean {
    return this.#transaction !== "none";
  }
}

function endpoint(url: string): URL {
  const live = new URL("v1/live", url.replace(/^http/i, "ws").replace(/\/?$/, "/"));
  if (live.protocol !== "ws:" && live.protocol !== "wss:") {
    throw new TypeError("a url must begin with http:// or https://");
  }
  return live;
}

function refusesLogin(error: unknown): boolean {
  return error instanceof HeddleError && error.code.startsWith("28");
}
