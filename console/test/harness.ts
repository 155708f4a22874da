// A server from $HEDDLE_BINARY, and a page of the console on it in Chromium, which is $CHROMIUM or Debian's.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, type TestContext } from "node:test";
import { promisify } from "node:util";
import { chromium, type Page } from "playwright-core";

const binary = process.env.HEDDLE_BINARY ?? assert.fail("HEDDLE_BINARY must name a built heddle");
/** Only a failure waits this long. */
const patienceMillis = 60_000;

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
after(() => browser.close());

/** Starts a command, and returns the match of the first line that fits, with the way to kill it. */
export async function start(t: TestContext, ready: RegExp, ...args: string[]) {
  const child = spawn(binary, args, { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  t.after(kill);
  const match = await new Promise<RegExpExecArray>((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => {
      const found = ready.exec(line);
      if (found) resolve(found);
    });
    exited.then(() => reject(new Error(`heddle ${args[0]} ended before it was ready`)), reject);
  });
  return { match, kill, exited };
}

export async function serve(t: TestContext, setup: string) {
  const data = mkdtempSync(join(tmpdir(), "heddle-console-"));
  const launch = (http: string) =>
    start(
      t,
      /^heddle ready sql=(\S+) http=(\S+)/,
      "serve",
      "--data",
      data,
      "--listen",
      "127.0.0.1:0",
      "--http",
      http,
      "--statistics-interval",
      "200ms",
    );
  let server = await launch("127.0.0.1:0");
  const http = server.match[2] ?? "";
  t.after(async () => {
    await server.kill();
    rmSync(data, { recursive: true });
  });
  const connection = () => ["--server", `postgres://heddle@${server.match[1]}/heddle`];
  const sql = (text: string) => promisify(execFile)(binary, ["sql", ...connection(), "-c", text]);
  await sql(setup);
  return {
    url: `http://${http}/`,
    sql,
    watch: (query: string) => start(t, /insert/, "watch", ...connection(), query),
    kill: () => server.kill(),
    async restart() {
      server = await launch(http);
    },
  };
}

/** The test fails if the page throws, breaks its security policy, or asks anything of another server. */
export async function open(t: TestContext, url: string): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });
  page.setDefaultTimeout(patienceMillis);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).host !== new URL(url).host && faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

export async function submit(page: Page, button: "Run" | "Watch", sql: string): Promise<void> {
  await page.getByRole("textbox", { name: "SQL" }).press("ControlOrMeta+A");
  await page.keyboard.insertText(sql);
  await page.keyboard.press(button === "Run" ? "ControlOrMeta+Enter" : "ControlOrMeta+Shift+Enter");
}

export function press(page: Page, name: string): Promise<void> {
  return page.getByRole("button", { name, exact: true }).click();
}

/** Waits until the grid shows these rows, each as its cells with bars between. */
export async function shows(page: Page, ...wanted: string[]): Promise<void> {
  const read = () =>
    page.$$eval("[role=rowgroup] [role=row]", (rows) =>
      rows.map((row) => [...row.children].map((cell) => cell.textContent).join("|")),
    );
  const deadline = Date.now() + patienceMillis;
  while (Date.now() < deadline && JSON.stringify(await read()) !== JSON.stringify(wanted)) await page.waitForTimeout(20);
  assert.deepEqual(await read(), wanted);
}

/** Waits until a canvas has something in the colour of the first series. */
export async function painted(page: Page, selector: string): Promise<void> {
  await page.waitForFunction(
    (within) => {
      const canvas = document.querySelector<HTMLCanvasElement>(`${within} canvas`);
      const pixels = (canvas?.width && canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data) || [];
      for (let i = 0; i < pixels.length; i += 4) if ((pixels[i + 2] ?? 0) - (pixels[i] ?? 0) > 100) return true;
      return false;
    },
    selector,
    { polling: 100 },
  );
}
