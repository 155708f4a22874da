import assert from "node:assert/strict";
import { test } from "node:test";
import { open, painted, press, serve, shows, start, submit } from "./harness.ts";

const orders = `CREATE TABLE orders (id int PRIMARY KEY, account text, quantity int8);
  INSERT INTO orders VALUES (1, 'a', 10), (2, 'b', 9007199254740993)`;

test("Run gives a result or an error, and can be stopped", async (t) => {
  const page = await open(t, (await serve(t, orders)).url);
  await submit(page, "Run", "SELECT *, NULL FROM orders ORDER BY id DESC");
  await shows(page, "2|b|9007199254740993|NULL", "1|a|10|NULL");
  for (const button of ["Run", "Watch"] as const) {
    await submit(page, button, `SELECT '🧵', no${button} FROM orders;`);
    await page.getByRole("alert").getByText(`column "no${button.toLowerCase()}" does not exist`).waitFor();
    assert.equal(await page.locator(".blamed").textContent(), `no${button}`);
  }
  await submit(page, "Run", "SELECT pg_sleep(1000)");
  await press(page, "Stop");
  await page.getByRole("alert").getByText("57014").waitFor();
});

test("Watch follows changes, flashes them, and goes on after a crash", async (t) => {
  const server = await serve(t, orders);
  const page = await open(t, server.url);
  await submit(page, "Watch", "SELECT id, account FROM orders ORDER BY id");
  await shows(page, "1|a", "2|b");
  // A flash is judged by the clock, so that is held still.
  await page.evaluate(() => Object.assign(performance, { now: () => 0 }) && undefined);
  await server.sql(
    "UPDATE orders SET account = 'c' WHERE id = 2; INSERT INTO orders VALUES (3, 'd', 1); DELETE FROM orders WHERE id = 1",
  );
  await shows(page, "2|c", "3|d");
  assert.deepEqual(await page.locator(".changed, .inserted").allTextContents(), ["c", "3d"]);

  await server.kill();
  await page.getByRole("alert").getByText("Reconnecting…").waitFor();
  await server.restart();
  await server.sql("UPDATE orders SET account = 'e' WHERE id = 3");
  await shows(page, "2|c", "3|e");
  await page.getByText("Reconnecting…").waitFor({ state: "detached" });
  await page.getByText("1 inserted · 2 updated · 1 deleted").waitFor();
});

test("a grid of 100,000 rows draws only those in view, and stays sorted", async (t) => {
  const server = await serve(
    t,
    "CREATE TABLE big (id int PRIMARY KEY, n int); INSERT INTO big SELECT i, i FROM generate_series(1, 100000) i",
  );
  const page = await open(t, server.url);
  await submit(page, "Watch", "SELECT * FROM big ORDER BY id");
  await page.getByText("100,000 rows").waitFor();
  await page.getByRole("grid").press("End");
  await page.getByRole("row", { name: "100000 100000", selected: true }).waitFor();
  assert.ok((await page.getByRole("row").count()) < 60);
  await press(page, "n");
  await page.getByRole("grid").press("Home");
  await server.sql("UPDATE big SET n = -1 WHERE id = 77777");
  await page.locator("[aria-rowindex='2']", { hasText: "77777-1" }).waitFor();
});

test("names are quoted, and stored text is shown as text", async (t) => {
  const name = `<img src=x> "a'; --/%`;
  const quoted = `"${name.replaceAll('"', '""')}"`;
  const server = await serve(
    t,
    `CREATE TABLE t ("<b>" text); INSERT INTO t VALUES ('<img src=x>'); CREATE MATERIALIZED VIEW ${quoted} AS TABLE t`,
  );
  const page = await open(t, server.url);
  await page.getByRole("link", { name }).click();
  await page.getByRole("cell", { name: "<b>" }).waitFor();
  await page.locator(".operators article").first().waitFor();
  await press(page, "Watch");
  await shows(page, "<img src=x>");
  assert.equal(await page.locator("main img[src=x], main b, .tree img").count(), 0);
});

test("the tree follows the server, and ends subscriptions and clients", async (t) => {
  const server = await serve(t, `${orders}; CREATE SUBSCRIPTION queue AS TABLE orders`);
  const page = await open(t, server.url);
  const tree = page.getByRole("navigation", { name: "Database" });
  await server.sql("CREATE STREAM clicks (n int) WITH (retention = '1 hour')");
  await tree.getByRole("link", { name: "clicks" }).click();
  await page.getByText("retention=1 hour").waitFor();
  await press(page, "Watch");
  await page.getByText("No event has come yet").waitFor();
  await server.sql("INSERT INTO clicks VALUES (1), (2), (2)");
  await shows(page, "2", "2", "1");
  await server.sql("DROP STREAM clicks");
  await page.getByRole("alert").getByText("55000").waitFor();
  await tree.getByRole("link", { name: "clicks" }).waitFor({ state: "detached" });

  await submit(page, "Watch", "queue");
  await page.getByRole("alert").getByText("42601").waitFor();

  for (const [action, account] of [
    ["End subscription", "a"],
    ["Disconnect", "b"],
  ] as const) {
    const query = `SELECT id FROM orders WHERE account = '${account}'`;
    const watcher = await server.watch(query);
    await tree.getByRole("link", { name: "Subscriptions" }).first().press("ArrowRight");
    await tree.getByRole("link", { name: query }).click();
    if (action === "Disconnect") await page.locator(".properties a").click();
    await press(page, action);
    await press(page, "Confirm");
    assert.notEqual((await watcher.exited)[0], 0);
    await page.getByText("It is not here").waitFor();
  }

  await tree.getByRole("link", { name: "Servers" }).press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByText("replication lag").waitFor();
  await tree.getByRole("link", { name: /^Partitions/ }).click();
  await press(page, "Rebalance");
  await press(page, "Confirm");
  await page.getByRole("alert").getByText("there are no partitions to place").waitFor();
  await server.sql("CREATE TABLE spread (id int PRIMARY KEY) PARTITION BY HASH (id)");
  await press(page, "Confirm");
  await page.getByText("Done.").waitFor();
  await press(page, "Close");
  await tree.getByRole("link", { name: "Partitions 9" }).waitFor();
  assert.equal(await tree.getByText("failed").count(), 0);
});

test("a server with passwords asks for one, and the theme is remembered", async (t) => {
  const page = await open(t, (await serve(t, "CREATE ROLE ann LOGIN PASSWORD 'right'; ALTER ROLE heddle PASSWORD 'other'")).url);
  await page.getByLabel("Role").fill("ann");
  await page.getByLabel("Password").fill("wrong");
  await press(page, "Log in");
  await page.getByRole("alert").getByText("28P01").waitFor();
  await page.getByLabel("Password").fill("right");
  await press(page, "Log in");
  await submit(page, "Run", "SELECT current_user");
  await shows(page, "ann");
  await page.getByRole("link", { name: "Clients 2" }).waitFor();
  assert.equal(await page.getByText("failed").count(), 0);
  await press(page, "Switch theme");
  await press(page, "Log out");
  await page.getByLabel("Role").waitFor();
  await page.reload();
  await page.locator("[data-theme=dark]").getByLabel("Role").waitFor();
});

test("the demo has a chart, a map, shared operators and statistics", async (t) => {
  const { match } = await start(t, /http:\S+/, "demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0");
  const page = await open(t, match[0]);
  await press(page, "ships");
  await press(page, "Map");
  await painted(page, ".map");
  await submit(page, "Run", "SELECT i % 50 AS lat, i / 50 AS lon FROM generate_series(1, 1000) i");
  await page.getByLabel("Map of 1,000 points").waitFor();
  await painted(page, ".map");
  await submit(page, "Watch", "SELECT sector, sum(quantity) FROM trades JOIN instruments USING (symbol) GROUP BY sector");
  await press(page, "Chart");
  await painted(page, "[aria-label='Bars of sum']");
  await page.getByLabel("against").selectOption("the clock");
  await painted(page, "[aria-label='Lines of sum']");
  await press(page, "Operators");
  await page.locator("article", { hasText: "Join" }).first().waitFor();
  await page
    .locator("article.shared footer span", { hasText: /^[1-9].* rows\/s/ })
    .first()
    .waitFor();

  await page.getByRole("link", { name: "Statistics", exact: true }).click();
  await painted(page, "[aria-label=Rates]");
  await press(page, "Hour");
  await press(page, "Overlaid");
  await painted(page, "[aria-label*='own peak']");
});
