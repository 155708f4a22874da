import type { Column } from "@heddledb/client";
import { useEffect, useMemo, useState } from "preact/hooks";
import { seriesColours } from "./browser.ts";
import { align, Plot, type Span } from "./plot.tsx";
import type { Sheet } from "./sheet.ts";
import { count, isNumeric, isTime, magnitude, text } from "./values.ts";
import { Empty } from "./widgets.tsx";

const maxBars = 100;
/** A watched result is plotted against the clock for this many of its latest samples. */
const maxSamples = 1200;
const sampleMillis = 500;
/** In place of a column: the clock for x, and nothing for the split. */
const none = -1;

type Lines = Map<string, Map<number, number | null>>;

/** Plots one column against another, or against the clock. */
export function Chart({ sheet, live }: { sheet: Sheet; live: boolean }) {
  const [axes, setAxes] = useState(() => guessAxes(sheet, live));
  const numeric = sheet.columns.some(isNumeric);
  if (!numeric) return <Empty title="Nothing to chart">A chart needs a column of numbers.</Empty>;
  const xColumn = sheet.columns[axes.x];
  const bars = xColumn !== undefined && !isTime(xColumn) && !isNumeric(xColumn);
  const picker = (axis: keyof Axes, label: string, fits: (column: Column) => boolean, nothing?: string) => (
    <label>
      {label}
      <select value={axes[axis]} onChange={(event) => setAxes({ ...axes, [axis]: Number(event.currentTarget.value) })}>
        {nothing && <option value={none}>{nothing}</option>}
        {sheet.columns.map(
          (column, i) =>
            fits(column) && (
              <option key={i} value={i}>
                {column.name}
              </option>
            ),
        )}
      </select>
    </label>
  );
  return (
    <div class="chart">
      <div class="controls">
        {picker("y", "Plot", isNumeric)}
        {picker("x", "against", () => true, live || axes.x === none ? "the clock" : undefined)}
        {!bars && picker("split", "with a line for each", () => true, "(one line)")}
      </div>
      {bars ? <Bars sheet={sheet} axes={axes} /> : <LineChart key={JSON.stringify(axes)} sheet={sheet} axes={axes} live={live} />}
    </div>
  );
}

interface Axes {
  x: number;
  y: number;
  split: number;
}

function guessAxes({ columns, lines }: Sheet, live: boolean): Axes {
  const y = columns.findLastIndex(isNumeric);
  const time = columns.findIndex(isTime);
  const label = columns.findIndex((column) => /^(text|varchar|bpchar|name)$/.test(column.type));
  const x = time !== none ? time : label !== none ? label : live && lines.length <= 1 ? none : 0;
  return { x, y, split: time !== none ? label : none };
}

function Bars({ sheet, axes }: { sheet: Sheet; axes: Axes }) {
  const column = sheet.columns[axes.y];
  const rows = sheet.lines.slice(0, maxBars).map((line) => line.row);
  if (!column || rows.length === 0) return <Empty title="No rows" />;
  return (
    <>
      <Plot
        label={`Bars of ${column.name}`}
        x="category"
        series={[{ label: column.name, colour: 0 }]}
        categories={rows.map((row) => text(row[axes.x]))}
        data={[rows.map((_, i) => i), rows.map((row) => magnitude(row[axes.y], column))]}
      />
      {sheet.lines.length > maxBars && (
        <p class="note">
          The first {maxBars} of {count(sheet.lines.length, "row")}, in the grid's order.
        </p>
      )}
    </>
  );
}

/** Samples the sheet at its own pace, since each time costs a pass over all the rows. */
function LineChart({ sheet, axes, live }: { sheet: Sheet; axes: Axes; live: boolean }) {
  const [sampled, setSampled] = useState(() => sample(sheet, axes, new Map()));
  const [span, setSpan] = useState<Span>();
  useEffect(() => {
    if (!live) return;
    const timer = setTimeout(
      () => setSampled(sample(sheet, axes, sampled.lines)),
      Math.max(sampleMillis, sheet.lines.length / 50),
    );
    return () => clearTimeout(timer);
  }, [sheet, axes, live, sampled]);
  const data = useMemo(() => align([...sampled.lines.values()]), [sampled]);
  const xColumn = sheet.columns[axes.x];
  if (data[0].length === 0) return <Empty title="No rows" />;
  return (
    <>
      <Plot
        label={`Lines of ${sheet.columns[axes.y]?.name}`}
        x={xColumn && !isTime(xColumn) ? "number" : "time"}
        series={[...sampled.lines.keys()].map((label, colour) => ({ label, colour }))}
        data={data}
        span={span}
        onZoom={setSpan}
      />
      {sampled.omitted && <p class="note">Only the first {seriesColours} lines are drawn.</p>}
      {sampled.overlaid && <p class="note">Where a line has several rows at one place, it shows the last.</p>}
    </>
  );
}

/** Against the clock, a sample adds to the earlier ones. Otherwise it replaces them, and each line keeps its colour. */
function sample(sheet: Sheet, axes: Axes, earlier: Lines) {
  const [xColumn, yColumn] = [sheet.columns[axes.x], sheet.columns[axes.y]];
  const lines: Lines = new Map(
    [...earlier].map(([name, points]) => [name, new Map(xColumn ? [] : [...points].slice(-maxSamples))]),
  );
  const sampled = { lines, omitted: false, overlaid: false };
  const now = Date.now() / 1000;
  for (const { row } of sheet.lines) {
    const x = xColumn ? magnitude(row[axes.x], xColumn) : now;
    if (x === null || !yColumn) continue;
    const name = axes.split === none ? yColumn.name : text(row[axes.split]);
    if (!lines.has(name) && lines.size < seriesColours) lines.set(name, new Map());
    const points = lines.get(name);
    sampled.omitted ||= !points;
    sampled.overlaid ||= !!points?.has(x);
    points?.set(x, magnitude(row[axes.y], yColumn));
  }
  for (const [name, points] of lines) if (points.size === 0) lines.delete(name);
  return sampled;
}
