import assert from "node:assert/strict";
import { test } from "node:test";
import type { Delta, Row } from "@heddledb/client";
import { fit, wrap } from "../src/projection.ts";
import { maxEvents, Sheet } from "../src/sheet.ts";
import { magnitude, quantity, text } from "../src/values.ts";

const columns = [
  { name: "id", type: "int4" },
  { name: "amount", type: "numeric" },
];

test("a sheet that is kept in order agrees with sorting afresh", () => {
  let seed = 1;
  const below = (limit: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const sheet = new Sheet(columns);
  const rows: Row[] = []; // in order of arrival, which is that of id
  for (let id = 0; id < 3000; id++) {
    const amount = below(8) === 0 ? null : `${below(30) - 15}.5`;
    const at = below(2 * rows.length + 1);
    const old = rows[at];
    let delta: Delta = { op: "insert", row: [id, amount] };
    if (old) delta = below(2) ? { op: "delete", row: old } : { op: "update", old, row: [old[0] ?? null, amount] };
    rows.splice(at, old ? 1 : 0, ...(delta.op === "delete" ? [] : [delta.row]));
    sheet.apply([delta], id);
    if (below(100) === 0) sheet.sort(below(3) ? { column: 1, descending: below(2) === 0 } : undefined);
    if (below(10) > 0) continue;
    const rank = ([, value]: Row) => (!sheet.order ? 0 : value === null ? 99 : Number(value) * (sheet.order.descending ? -1 : 1));
    assert.deepEqual(
      sheet.lines.map((line) => line.row),
      rows.toSorted((a, b) => rank(a) - rank(b)),
    );
  }
});

test("an update marks only the columns that differ", () => {
  const old = [1, ["a"], "x"];
  const sheet = new Sheet([...columns, { name: "note", type: "text" }], [old]);
  sheet.apply([{ op: "update", old, row: [1, ["a"], "y"] }], 7);
  assert.deepEqual(Object.entries(sheet.lines[0]?.changedAt ?? []), [["2", 7]]);
});

test("the latest events come first, and the oldest are let go", () => {
  const sheet = new Sheet(columns, [], true);
  for (let id = 0; id < maxEvents + 5; id++) sheet.apply([{ op: "insert", row: [id, null] }], 0);
  assert.deepEqual([sheet.lines.length, sheet.lines[0]?.row[0], sheet.lines.at(-1)?.row[0]], [maxEvents, maxEvents + 4, 5]);
});

test("values are read from PostgreSQL's text, and written as it", () => {
  const read = (value: string, type: string) => magnitude(value, { name: "", type });
  assert.equal(read("1970-01-02 05:30:01.25+05:30", "timestamptz"), 86401.25);
  assert.equal(read("1970-01-03", "date"), 172800);
  assert.equal(read("infinity", "timestamp"), null);
  assert.equal(read("2 days -00:01:00.5", "interval"), 172739.5);
  assert.equal(text(["a b", null, "NULL", 2n ** 60n]), '{"a b",NULL,"NULL",1152921504606846976}');
  assert.deepEqual([quantity(1536, "bytes"), quantity(0.0025, "seconds"), quantity(0, "seconds")], ["1.5 KB", "2.5 ms", "0 s"]);
});

test("a map is centred across the date line when that is the shorter way", () => {
  const centre = (...lons: number[]) =>
    wrap(
      fit(
        lons.map((lon) => ({ lat: 0, lon })),
        800,
        600,
      ).lon,
    );
  assert.deepEqual([centre(178, -176), centre(-2, 6)], [-179, 2]);
});
