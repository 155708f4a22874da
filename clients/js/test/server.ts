import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, type ClientOptions, connect } from "../src/node.js";

export interface Server {
  url: string;
  signal(name: NodeJS.Signals): void;
  kill(): Promise<void>;
}

/** Runs the binary that HEDDLE_BINARY names until the test ends. */
export async function serve(t: TestContext, flags = ["--memory"], password = ""): Promise<Server> {
  const child = spawn(
    process.env.HEDDLE_BINARY ?? "heddle",
    ["serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", ...flags],
    { env: { PATH: process.env.PATH, HEDDLE_ADMIN_PASSWORD: password } },
  );
  let log = "";
  child.stderr.on("data", (data) => {
    log += data;
  });
  const exited = once(child, "close");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  t.after(kill);
  for await (const line of createInterface(child.stdout)) {
    return { url: `http://${line.split("http=")[1]}`, kill, signal: (name) => child.kill(name) };
  }
  await exited;
  throw new Error(`the server did not start: ${log}`);
}

export async function cluster(t: TestContext): Promise<Server[]> {
  const directory = mkdtempSync(join(tmpdir(), "heddle-"));
  t.after(() => rmSync(directory, { recursive: true }));
  const secret = join(directory, "secret");
  writeFileSync(secret, "a secret that is long enough for a cluster", { mode: 0o600 });
  const members = await freeAddresses(3);
  const shared = ["--memory", `--join=${members}`, `--cluster-secret-file=${secret}`];
  return Promise.all(members.map((own, i) => serve(t, [...shared, `--name=n${i}`, `--cluster-listen=${own}`])));
}

async function freeAddresses(count: number): Promise<string[]> {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(listeners.map((listener) => once(listener, "listening")));
  const addresses = listeners.map((listener) => `127.0.0.1:${(listener.address() as AddressInfo).port}`);
  await Promise.all(listeners.map((listener) => once(listener.close(), "close")));
  return addresses;
}

export async function open(t: TestContext, servers: Server[], options: Partial<ClientOptions> = {}): Promise<Client> {
  const client = await connect({ url: servers.map(({ url }) => url), timeoutMillis: 60_000, ...options });
  t.after(() => client.close());
  return client;
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  for (const deadline = Date.now() + 90_000; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) {
      throw new Error(`it never came true that ${condition}`);
    }
  }
}
