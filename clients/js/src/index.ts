export { Client, type ClientOptions, connect, type Result, type State } from "./client.js";
export { HeddleError, type Notice } from "./error.js";
export type { Delta } from "./rows.js";
export { type Commit, type SubscribeOptions, Subscription } from "./subscription.js";
export type { Column, Parameter, Row, Value } from "./values.js";
