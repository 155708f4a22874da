import { deepEqual, equal, ok, rejects } from "node:assert/strict";
import { test } from "node:test";
import { type Commit, connect, type Delta, HeddleError } from "../src/node.js";
import { cluster, open, serve, until } from "./server.js";

function recorder() {
  const commits: Commit[] = [];
  return {
    onCommit: (commit: Commit) => void commits.push(commit),
    async next(): Promise<Delta[]> {
      await until(() => commits.length > 0);
      return commits.shift()?.deltas ?? [];
    },
  };
}

test("values arrive without loss", async (t) => {
  const client = await open(t, [await serve(t)]);
  const values = [9007199254740993n, "0.1000000000000000000001", 7, Number.NaN, [1n, null], true, null, '<é\n">'];
  const sql = "SELECT $1::int8, $2::numeric, $3::int, $4::float8, $5::int8[], $6::bool, $7::date, $8::text";
  deepEqual((await client.query(sql, values)).rows, [values]);

  const others = [new Date(0), Uint8Array.of(1, 255), { a: [1] }];
  const { rows, columns, tag } = await client.query("SELECT $1::timestamptz AS at, $2::bytea, $3::jsonb", others);
  deepEqual(rows, [["1970-01-01 00:00:00+00", "\\x01ff", '{"a": [1]}']]);
  deepEqual([columns[0], tag], [{ name: "at", type: "timestamptz" }, "SELECT 1"]);
  await rejects(client.query("SELECT 'é', nothing"), { code: "42703", position: 13 });
});

test("a login needs its password", async (t) => {
  const server = await serve(t, ["--memory"], "sésame");
  await rejects(connect({ url: server.url }), { code: "28P01" });
  await rejects(connect({ url: server.url, user: "heddle", password: "wrong" }), { code: "28P01" });
  const client = await open(t, [server], { user: "heddle", password: "sésame" });
  deepEqual((await client.query("SELECT current_user")).rows, [["heddle"]]);
});

test("a result is kept current, a commit at a time", async (t) => {
  const client = await open(t, [await serve(t)]);
  await client.query(
    "CREATE TABLE t (id int8 PRIMARY KEY, a text, b int8); INSERT INTO t VALUES (1, 'x', 1), (2, 'y', 2)",
  );
  const [keyed, keyless] = [recorder(), recorder()];
  const all = client.subscribe("SELECT * FROM t WHERE b < $1 ORDER BY id", { params: [9], onCommit: keyed.onCommit });
  const some = client.subscribe("SELECT b FROM t ORDER BY id", { onCommit: keyless.onCommit });
  await Promise.all([all.ready, some.ready, keyless.next()]);
  const [first] = await keyed.next();
  deepEqual([all.key, some.key], [[0], []]);

  await client.query("UPDATE t SET b = 5 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, NULL, 5)");
  const deltas = await keyed.next();
  deepEqual(deltas, [
    { op: "delete", row: [2n, "y", 2n] },
    { op: "update", old: [1n, "x", 1n], row: [1n, "x", 5n] },
    { op: "insert", row: [3n, null, 5n] },
  ]);
  ok(deltas.some((delta) => delta.op === "update" && delta.old === first?.row));
  await keyless.next();
  deepEqual(some.rows(), [[5n], [5n]]);

  await client.query("DROP TABLE t CASCADE");
  await rejects(client.subscribe("t").ready, { code: "42P01" });
});

test("a subscription that goes on from a position is ready while its table is quiet", async (t) => {
  const client = await open(t, [await serve(t)]);
  await client.query("CREATE TABLE t (n int PRIMARY KEY)");
  const earlier = client.subscribe("TABLE t");
  await earlier.ready;
  const { onCommit, next } = recorder();
  await client.subscribe("TABLE t", { after: earlier.position, onCommit }).ready;
  await client.query("INSERT INTO t VALUES (1)");
  deepEqual(
    (await next()).map(({ row }) => row),
    [[1]],
  );
});

test("a waiting statement can be cancelled, and holds up no subscription", async (t) => {
  const server = await serve(t);
  const [client, other] = [await open(t, [server]), await open(t, [server])];
  await other.query("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE locked (id int)");
  await other.query("BEGIN; LOCK TABLE locked");
  const live = client.subscribe("t");
  await live.ready;
  const stop = new AbortController();
  const waiting = client.query("INSERT INTO locked VALUES (1)", [], { signal: stop.signal });
  await (await open(t, [server])).query("INSERT INTO t VALUES (1)");
  await until(() => live.size === 1);
  stop.abort();
  await rejects(waiting, { code: "57014" });
  equal((await client.query("SELECT 1")).tag, "SELECT 1");
});

test("a result larger than its credit arrives whole, and closing frees it", async (t) => {
  const client = await open(t, [await serve(t)]);
  await client.query("CREATE TABLE t AS SELECT i FROM generate_series(1, 50000) i");
  const { onCommit, next } = recorder();
  const live = client.subscribe("t", { onCommit });
  equal((await next()).length, 50_000);
  live.close();
  await until(async () => (await client.query("TABLE heddle.subscriptions")).rows.length === 0);
});

test("on another server, the application is given only the difference", async (t) => {
  const servers = [await serve(t), await serve(t)];
  for (const [i, server] of servers.entries()) {
    const rows = ["(1, 'same'), (2, 'old'), (3, 'gone')", "(1, 'same'), (2, 'new'), (4, 'come')"][i];
    await (await open(t, [server])).query(`CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES ${rows}`);
  }
  const client = await open(t, servers);
  const states: string[] = [];
  client.onState((state) => states.push(state));
  const { onCommit, next } = recorder();
  const live = client.subscribe("SELECT * FROM t ORDER BY id", { onCommit });
  await next();
  await client.query("BEGIN");
  await servers[0]?.kill();
  deepEqual(await next(), [
    { op: "delete", row: [3, "gone"] },
    { op: "update", old: [2, "old"], row: [2, "new"] },
    { op: "insert", row: [4, "come"] },
  ]);
  deepEqual([states, client.url, live.size], [["reconnecting", "open"], servers[1]?.url, 3]);

  await rejects(client.query("DELETE FROM t"), { code: "40001" });
  await client.query("ROLLBACK");
  await client.query("DELETE FROM t WHERE id = 2");
  deepEqual(await next(), [{ op: "delete", row: [2, "new"] }]);
});

test("a server that falls silent is left", async (t) => {
  const servers = [await serve(t), await serve(t)];
  const client = await open(t, servers, { timeoutMillis: 5_000 });
  servers[0]?.signal("SIGSTOP");
  await until(() => client.state === "open" && client.url === servers[1]?.url);
});

test("a durable subscription has no gap or repeat when its server is killed", async (t) => {
  const servers = await cluster(t);
  const [reader, writer] = [await open(t, servers), await open(t, servers.slice(1))];
  // Each is sent until it is known to have been committed, which a writer's number makes happen once.
  let sequence = 0;
  const write = (sql: string) => {
    const numbered = `SET heddle.writer = 'test'; SET heddle.sequence = ${++sequence}; ${sql}`;
    return until(() =>
      writer.query(numbered).then(
        () => true,
        (error) => error instanceof HeddleError && error.code === "HD001",
      ),
    );
  };
  await write("CREATE STREAM s (n int)");
  await write("CREATE SUBSCRIPTION d AS SELECT n FROM s");
  const seen: unknown[] = [];
  const live = reader.subscribe("d", {
    async onCommit({ deltas }) {
      seen.push(...deltas.map(({ row }) => row[0]));
      if (seen.length === 20) {
        await servers[0]?.kill();
      }
    },
    onError: (error) => void seen.push(error),
  });
  await live.ready;
  const sent = Array.from({ length: 60 }, (_, n) => n);
  for (const n of sent) {
    await write(`INSERT INTO s VALUES (${n})`);
  }
  await until(() => seen.length >= sent.length || seen.at(-1) instanceof Error);
  deepEqual(seen, sent);

  await until(() =>
    live.acknowledge().then(
      () => true,
      () => false,
    ),
  );
  live.close();
  await write("INSERT INTO s VALUES (60)");
  const later: unknown[] = [];
  reader.subscribe("d", { onCommit: ({ deltas }) => void later.push(...deltas.map(({ row }) => row[0])) });
  await until(() => later.length > 0);
  deepEqual(later, [60]);
});
