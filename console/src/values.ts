// Values as text, as numbers and as parts of SQL.
import type { Column, Value } from "@heddledb/client";

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function text(value: Value | undefined): string {
  if (value === null || value === undefined) return "NULL";
  if (Array.isArray(value)) return `{${value.map(element).join(",")}}`;
  if (typeof value !== "object") return String(value);
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? String(part) : part));
}

function element(value: Value): string {
  return typeof value === "string" && /^$|^null$|[\s{},"\\]/i.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : text(value);
}

export function isNumeric(column: Column): boolean {
  return /^(int[248]|float[48]|numeric|oid)$/.test(column.type);
}

export function isTime(column: Column): boolean {
  return /^(timestamp|timestamptz|date)$/.test(column.type);
}

/** Places a value on an axis: a time or an interval in seconds, a number as itself, and anything else nowhere. */
export function magnitude(value: Value | undefined, column: Column): number | null {
  if (value === null || value === undefined) return null;
  const read = isTime(column) ? epochSeconds : column.type === "interval" ? intervalSeconds : Number;
  const number = read(text(value));
  return Number.isFinite(number) ? number : null;
}

function epochSeconds(time: string): number {
  const [, day, clock = "00:00:00", fraction = "0", hours = "+00", minutes = "00"] =
    /^(\d{4}-\d\d-\d\d)(?:[ T]([\d:]{8})(\.\d+)?(?:([+-]\d\d)(?::(\d\d))?(?::\d\d)?)?)?$/.exec(time) ?? [];
  return Date.parse(`${day}T${clock}${hours}:${minutes}`) / 1000 + Number(fraction);
}

const unitSeconds: Record<string, number> = { year: 360 * 86400, mon: 30 * 86400, day: 86400 };

function intervalSeconds(interval: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /(-?)(\d+):(\d+):([\d.]+)/.exec(interval) ?? [];
  let total = (sign ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  for (const [, count, unit = ""] of interval.matchAll(/(-?\d+) (year|mon|day)/g))
    total += Number(count) * (unitSeconds[unit] ?? 0);
  return total;
}

const whole = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

export function count(number: number, noun?: string): string {
  return whole.format(number) + (noun ? ` ${noun}${number === 1 ? "" : "s"}` : "");
}

const scales: Record<string, [size: number, symbol: string][]> = {
  bytes: [
    [2 ** 30, "GB"],
    [2 ** 20, "MB"],
    [2 ** 10, "KB"],
    [1, "B"],
  ],
  seconds: [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ],
};

/** Rounds a number for the eye. The units are those of heddle.statistics. */
export function quantity(number: number | null | undefined, unit = ""): string {
  if (number === null || number === undefined) return "–";
  const scale = scales[unit];
  if (!scale) return compact.format(number) + (unit === "per second" ? "/s" : "");
  const [size, symbol] = scale.find(([least]) => (Math.abs(number) || 1) >= least) ?? scale.at(-1) ?? [1, ""];
  return `${rounded.format(number / size)} ${symbol}`;
}

/** Shows a value of a system view, whose column's name or type tells its unit. */
export function friendly(value: Value | undefined, column: Column): string {
  if (value === null || value === undefined) return "–";
  if (Array.isArray(value)) return value.map(text).join(", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (column.type === "interval") return quantity(magnitude(value, column), "seconds");
  if (column.name.endsWith("_bytes")) return quantity(Number(value), "bytes");
  if (column.name.endsWith("_per_second")) return quantity(Number(value), "per second");
  if (column.type === "timestamptz") return text(value).replace(/\.\d+/, "");
  return typeof value === "bigint" && column.name !== "id" ? whole.format(value) : text(value);
}
