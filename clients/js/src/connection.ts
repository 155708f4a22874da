import { HeddleError, type Report } from "./error.js";
import type { Message, Reply } from "./protocol.js";
import { encode } from "./values.js";

export interface ConnectionOptions {
  user?: string;
  password?: string;
  /** How long a server may be silent before it is given up, at least 5,000. The default is 10,000. */
  timeoutMillis?: number;
  /** In place of the platform's own. */
  WebSocket?: typeof WebSocket;
}

/** How many heartbeats in a row must say "not ready" before a server is left for another. An election takes fewer. */
const maxUnready = 3;

/** One WebSocket, from its login to its loss. */
export class Connection {
  /** Settles with the login. */
  readonly opened: Promise<void>;
  /** Gives the reason for the end. */
  readonly ended: Promise<HeddleError>;
  error?: HeddleError;

  readonly #socket: WebSocket;
  readonly #receivers = new Map<number, (reply: Reply) => void>();
  readonly #watchdog: ReturnType<typeof setInterval>;
  readonly #choosy: boolean;
  #welcome = () => {};
  #end = (_: HeddleError) => {};
  #lastId = 0;
  #silences = 0;
  #unready = 0;

  /** If it is choosy, it leaves a server that is cut off from its cluster. */
  constructor(url: URL, options: ConnectionOptions, choosy: boolean) {
    this.#choosy = choosy;
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
    this.opened = new Promise((resolve, reject) => {
      this.#welcome = resolve;
      this.ended.then(reject);
    });
    let lost: Report = { code: "08001", message: `could not connect to ${url.host}` };
    this.#socket = new (options.WebSocket ?? WebSocket)(url);
    this.#socket.onopen = () => {
      lost = { code: "08006", message: `the connection to ${url.host} was lost` };
      this.send({ type: "hello", user: options.user, password: options.password });
    };
    this.#socket.onmessage = (event) => {
      this.#silences = 0;
      for (const message of JSON.parse(event.data) as Message[]) {
        this.#receive(message);
      }
    };
    this.#socket.onerror = (event) => this.close("message" in event ? { ...lost, detail: `${event.message}` } : lost);
    this.#socket.onclose = () => this.close(lost);
    // Ticks are counted, and not time, so that a page that has slept first hears what came meanwhile.
    const tickMillis = Math.max(options.timeoutMillis ?? 10_000, 5_000) / 2;
    this.#watchdog = setInterval(() => {
      if (++this.#silences > 2) {
        this.close({ ...lost, detail: "The server is silent." });
      }
    }, tickMillis);
  }

  /** Sends a query or a subscription, and returns its id. */
  request(message: object, receiver: (reply: Reply) => void): number {
    const id = ++this.#lastId;
    this.send({ ...message, id });
    this.#receivers.set(id, receiver);
    return id;
  }

  send(message: object): void {
    if (!this.error) {
      this.#socket.send(encode(message));
    }
  }

  close(reason: Report): void {
    if (!this.error) {
      this.error = new HeddleError(reason);
      clearInterval(this.#watchdog);
      this.#socket.close();
      this.#end(this.error);
    }
  }

  #receive(message: Message): void {
    if (this.error) {
      return;
    }
    if (message.type === "welcome") {
      this.#welcome();
    } else if (message.type === "fatal") {
      this.close(message.error);
    } else if (message.type === "heartbeat") {
      this.#unready = message.ready ? 0 : this.#unready + 1;
      if (this.#choosy && this.#unready >= maxUnready) {
        this.close({ code: "57P03", message: "the server is out of touch with its cluster" });
      }
    } else {
      const receiver = this.#receivers.get(message.id);
      if (message.type === "result" || message.type === "error") {
        this.#receivers.delete(message.id);
      }
      receiver?.(message);
    }
  }
}
