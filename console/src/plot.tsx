import { useContext, useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { seriesColour, Theme, themed, useSize } from "./browser.ts";
import { quantity } from "./values.ts";

export interface Series {
  label: string;
  colour: number;
  unit?: string;
}

export type Span = [from: number, to: number];

/** All of a plot but its data. */
interface Shape {
  series: Series[];
  /** With categories, x is an index into them and the series are bars. */
  x: "time" | "number" | "category";
  /** Gives each series a scale of its own, from 0 to its peak, and so shows no axis. */
  separateScales?: boolean;
  /** Plots of one group share their cursor. */
  group?: string;
}

interface Props extends Shape {
  label: string;
  data: uPlot.AlignedData;
  categories?: string[];
  span?: Span;
  /** Is given the span that was dragged over, and none at a double click. */
  onZoom?(span?: Span): void;
}

const axisNumbers = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 });

/** An axis of bytes steps by these, so that its labels are round. */
const powersOfTwo = Array.from({ length: 50 }, (_, n) => 2 ** n);

/** The labels of a time axis, from the least step in seconds at which each is used. */
const timeLabels = [
  [86400, "{MMM} {D}"],
  [3600, "{MMM} {D} {HH}:{mm}"],
  [60, "{HH}:{mm}"],
  [1, "{HH}:{mm}:{ss}"],
  [0, "{HH}:{mm}:{ss}.{fff}"],
];

/** A chart that fills its box. */
export function Plot(props: Props) {
  const { ref, width, height } = useSize<HTMLDivElement>();
  const legend = useRef<HTMLElement>(null);
  const theme = useContext(Theme);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  const shape = JSON.stringify([props.series, props.x, props.separateScales, props.group, theme]);

  useEffect(() => {
    if (!ref.current || width === 0) return;
    const mount = (_: uPlot, table: HTMLElement) => legend.current?.append(table);
    const made = new uPlot(
      { ...options(() => latest.current), width, height, legend: { mount } },
      latest.current.data,
      ref.current,
    );
    plot.current = made;
    return () => {
      made.destroy();
      plot.current = undefined;
    };
  }, [shape, width === 0]);
  useEffect(() => plot.current?.setSize({ width, height }), [width, height]);
  useEffect(() => plot.current?.setData(props.data));

  return (
    <figure class="plot" aria-label={props.label} onDblClick={() => props.onZoom?.()}>
      <div ref={ref} />
      <figcaption ref={legend} />
    </figure>
  );
}

function options(props: () => Props): Omit<uPlot.Options, "width" | "height"> {
  const { series, x, separateScales, group, onZoom } = props();
  const bars = x === "category";
  const line = { stroke: themed("line"), width: 1 };
  const axis: uPlot.Axis = { stroke: themed("muted"), font: `11px ${themed("sans")}`, grid: line, ticks: { show: false } };
  const category = (index: number | null) => props().categories?.[index ?? -1] ?? "";
  const fromZero: uPlot.Scale = { range: (_, min, max) => [Math.min(min, 0) * 1.08, max > 0 ? max * 1.08 : min < 0 ? 0 : 1] };
  const scaleOf = (i: number) => (separateScales ? `y${i}` : "y");
  const zoom = (plot: uPlot) => {
    const { left, width } = plot.select;
    if (width > 0) props().onZoom?.([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  return {
    padding: [12, 28, 0, separateScales ? 28 : 0],
    cursor: { y: false, sync: group ? { key: group, setSeries: false } : undefined, drag: { x: !!onZoom, setScale: false } },
    hooks: { setSelect: [zoom] },
    scales: {
      x: {
        time: x === "time",
        range: (_, min, max) => props().span ?? (bars || min === max ? [min - 0.6, max + 0.6] : [min, max]),
      },
      ...Object.fromEntries(series.map((one, i) => [scaleOf(i), bars || one.unit !== undefined ? fromZero : {}])),
    },
    axes: [
      bars
        ? {
            ...axis,
            size: 30,
            space: 64,
            grid: { show: false },
            incrs: [1, 2, 5, 10, 20, 50],
            values: (_, at) => at.map((i) => category(i).slice(0, 12)),
          }
        : { ...axis, size: 26, space: 100, ...(x === "time" && { values: timeLabels }) },
      {
        ...axis,
        show: !separateScales,
        size: 72,
        ...(series[0]?.unit === "bytes" && { incrs: powersOfTwo }),
        values: (_, at) => at.map((y) => (series[0]?.unit === undefined ? axisNumbers.format(y) : quantity(y, series[0].unit))),
      },
    ],
    series: [
      bars
        ? { label: "Row", value: (_, i) => category(i) || "–" }
        : { value: x === "time" ? "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" : undefined },
      ...series.map(
        ({ label, colour, unit }, i): uPlot.Series => ({
          label,
          scale: scaleOf(i),
          stroke: seriesColour(colour),
          fill: bars ? `${seriesColour(colour)}b0` : series.length === 1 ? `${seriesColour(colour)}18` : undefined,
          width: bars ? 0 : 1.5,
          paths: bars ? uPlot.paths.bars?.({ size: [0.7, 72], radius: 0.06 }) : undefined,
          points: { show: (plot) => !bars && plot.data[0].length < 3 },
          value: (_, y) => (y === null ? "–" : unit === undefined ? String(y) : quantity(y, unit)),
        }),
      ),
    ],
  };
}

/** Puts series, each a map from x to y, on one x axis. A line passes over the others' points, and breaks at its own nulls. */
export function align(series: Map<number, number | null>[]): uPlot.AlignedData {
  const xs = [...Float64Array.from(new Set(series.flatMap((points) => [...points.keys()]))).sort()];
  return [xs, ...series.map((points) => xs.map((x) => points.get(x)))];
}
