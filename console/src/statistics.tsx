import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { preferences, seriesColours } from "./browser.ts";
import { align, Plot, type Series, type Span } from "./plot.tsx";
import { useConnections, useLive, useOnce } from "./queries.ts";
import type { Sheet } from "./sheet.ts";
import { quantity, quoteText, text } from "./values.ts";
import { Answered, Choice, Empty } from "./widgets.tsx";

const periodSeconds = { Live: 600, Hour: 3600, Day: 86400, Week: 7 * 86400, Month: 30 * 86400 };
type Period = keyof typeof periodSeconds;
const layouts = ["By unit", "Overlaid"] as const;
const usual = "commits_per_second rows_delivered_per_second commit_seconds_p99 delivery_seconds_p99 memory_bytes";
/** The archive is read as this many steps of time, each with its highest value. */
const archiveSteps = 1000;
const unitTitles: Record<string, string> = { "": "Counts", bytes: "Sizes", seconds: "Times", "per second": "Rates" };

/** Each statistic's values, by time. */
type History = Map<string, Map<number, number | null>>;

interface Charted {
  series: Series[];
  overlaid: boolean;
  zoom?: Span;
  onZoom(span?: Span): void;
}

/** It stays mounted while it is hidden, to go on recording. */
export function StatisticsPage({ shown }: { shown: boolean }) {
  const answer = useLive("SELECT name, value, unit, description FROM heddle.statistics");
  const history = useRecording(answer.error ? undefined : answer.sheet);
  const [names, setNames] = useState(() => (preferences.get("statistics") ?? usual).split(" ").filter(Boolean));
  const [period, setPeriod] = useState<Period>("Live");
  const [layout, setLayout] = useState<(typeof layouts)[number]>("By unit");
  const [zoom, setZoom] = useState<Span>();
  if (!shown) return null;

  const toggle = (name: string) => {
    const next = names.includes(name) ? names.filter((other) => other !== name) : [...names, name];
    preferences.set("statistics", next.join(" "));
    setNames(next);
  };
  const choosePeriod = (chosen: Period) => {
    setPeriod(chosen);
    setZoom(undefined);
  };
  const draw = (sheet: Sheet) => {
    const units = new Map(sheet.lines.map(({ row }) => [text(row[0]), text(row[2] ?? "")]));
    const series = names.filter((name) => units.has(name)).map((label, colour) => ({ label, colour, unit: units.get(label) }));
    const charted = { series, overlaid: layout === "Overlaid", zoom, onZoom: setZoom };
    return (
      <div class="statistics">
        <Picker sheet={sheet} series={series} onToggle={toggle} />
        <div class="charts">
          {series.length === 0 ? (
            <Empty title="Nothing is chosen">Tick the statistics that you want to compare.</Empty>
          ) : period === "Live" ? (
            <Charts {...charted} history={history} span={liveSpan(history)} />
          ) : (
            <Archive key={period} {...charted} seconds={periodSeconds[period]} />
          )}
        </div>
      </div>
    );
  };
  return (
    <section class="page" aria-label="Statistics">
      <header>
        <h1>Statistics</h1>
        {zoom && (
          <button type="button" onClick={() => setZoom(undefined)}>
            Zoom out
          </button>
        )}
        <Choice label="Layout" options={layouts} value={layout} onChange={setLayout} />
        <Choice label="Period" options={Object.keys(periodSeconds) as Period[]} value={period} onChange={choosePeriod} />
      </header>
      <Answered answer={answer}>{draw}</Answered>
    </section>
  );
}

/** Notes every value once a second. While there is no connection it notes that there is no value. */
function useRecording(sheet: Sheet | undefined): History {
  const { pages } = useConnections();
  const history = useRef<History>(new Map()).current;
  const [, setLast] = useState(0);
  useEffect(() => {
    const record = () => {
      const now = Date.now() / 1000;
      for (const {
        row: [name, value],
      } of sheet?.lines ?? []) {
        const points = history.get(text(name)) ?? new Map<number, number | null>();
        history.set(text(name), points.set(now, pages.state === "open" && typeof value === "number" ? value : null));
        for (const time of points.keys()) {
          if (time >= now - periodSeconds.Live) break;
          points.delete(time);
        }
      }
      setLast(now);
    };
    record();
    const timer = setInterval(record, 1000);
    return () => clearInterval(timer);
  }, [pages, sheet, history]);
  return history;
}

function liveSpan(history: History): Span {
  const now = Date.now() / 1000;
  const [[began = now] = []] = [...history.values()].map((points) => points.keys());
  return [Math.min(began, now - 30), now];
}

function Picker({ sheet, series, onToggle }: { sheet: Sheet; series: Series[]; onToggle(name: string): void }) {
  const [filter, setFilter] = useState("");
  if (!sheet.order) sheet.sort({ column: 0, descending: false });
  const matches = sheet.lines.filter(({ row }) => `${row[0]} ${row[3]}`.toLowerCase().includes(filter.toLowerCase()));
  return (
    <div class="card picker">
      <input
        type="search"
        placeholder="Filter"
        aria-label="Filter"
        value={filter}
        onInput={(event) => setFilter(event.currentTarget.value)}
      />
      <div>
        {matches.map(({ id, row: [name, value, unit, description] }) => {
          const colour = series.find(({ label }) => label === name)?.colour;
          return (
            <label key={id} title={text(description)}>
              <input
                type="checkbox"
                checked={colour !== undefined}
                style={{ accentColor: `var(--series-${(colour ?? 0) % seriesColours})` }}
                onChange={() => onToggle(text(name))}
              />
              <span>{text(name)}</span>
              <small>{quantity(typeof value === "number" ? value : null, text(unit))}</small>
            </label>
          );
        })}
        {matches.length === 0 && <p class="note">No statistic matches.</p>}
      </div>
    </div>
  );
}

/** Reads the last so many seconds by the server's clock, or the span that is zoomed to, in more detail. */
function Archive({ seconds, ...charted }: Charted & { seconds: number }) {
  const { zoom, series } = charted;
  const step = Math.max((zoom ? zoom[1] - zoom[0] : seconds) / archiveSteps, 0.001);
  const range = zoom ? `to_timestamp(${zoom[0]}), to_timestamp(${zoom[1]})` : `now() - interval '${seconds} seconds'`;
  const answer =
    useOnce(`WITH samples AS (SELECT name, extract(epoch FROM time)::float8 AS at, value FROM statistics_archive(${range})
      WHERE name IN (${series.map(({ label }) => quoteText(label)).join(", ")}))
    SELECT name, min(at), max(value) FROM samples GROUP BY name, floor(at / ${step}) ORDER BY 2`);
  const history = useMemo(() => answer.sheet && archived(answer.sheet), [answer.sheet]);
  useEffect(() => {
    if (zoom || !answer.sheet) return;
    const timer = setTimeout(answer.retry, step * 1000); // by when there may be another step
    return () => clearTimeout(timer);
  }, [zoom, step, answer.sheet, answer.retry]);
  return (
    <Answered answer={answer}>
      {({ lines }) =>
        history?.size ? (
          <Charts {...charted} history={history} span={[Number(lines[0]?.row[1]) - 1, Number(lines.at(-1)?.row[1]) + 1]} />
        ) : (
          <Empty title="No samples">The archive has none of these statistics in this period.</Empty>
        )
      }
    </Answered>
  );
}

/** A line breaks where samples are missing, as when the server was down. */
function archived({ lines }: Sheet): History {
  const times = [...new Set(lines.map(({ row }) => Number(row[1])))];
  const pauses = times.slice(1).map((time, i) => time - (times[i] ?? time));
  const longestPause = 3 * (pauses.sort((a, b) => a - b)[pauses.length >> 1] ?? Infinity);
  const history: History = new Map();
  const last = new Map<string, number>();
  for (const { row } of lines) {
    const [name, time] = [text(row[0]), Number(row[1])];
    const points = history.get(name) ?? new Map<number, number | null>();
    if (time - (last.get(name) ?? time) > longestPause) points.set(time - longestPause / 2, null);
    history.set(name, points.set(time, Number(row[2])));
    last.set(name, time);
  }
  return history;
}

function Charts({ series, overlaid, zoom, onZoom, history, span }: Charted & { history: History; span: Span }) {
  const titleOf = ({ unit = "" }: Series) => (overlaid ? "Each from zero to its own peak" : (unitTitles[unit] ?? unit));
  return [...new Set(series.map(titleOf))].map((title) => {
    const together = series.filter((one) => titleOf(one) === title);
    return (
      <div key={title} class="card">
        <h2>{title}</h2>
        <Plot
          label={title}
          x="time"
          group="statistics"
          series={together}
          separateScales={overlaid}
          data={align(together.map(({ label }) => history.get(label) ?? new Map()))}
          span={zoom ?? span}
          onZoom={onZoom}
        />
      </div>
    );
  });
}
