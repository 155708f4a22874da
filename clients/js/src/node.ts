// The entry for Node, which before version 22 has no WebSocket of its own.

import NodeWebSocket from "ws";
import { type Client, type ClientOptions, connect as connectWith } from "./client.js";

export * from "./index.js";

export function connect(options: ClientOptions): Promise<Client> {
  return connectWith({ WebSocket: NodeWebSocket as unknown as typeof WebSocket, ...options });
}
