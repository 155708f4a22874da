// biome-ignore-all lint/a11y/useSemanticElements: a table element cannot leave out the rows that are not in view
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, and names its active row
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid takes the keys
import type { Column, Row, Value } from "@heddledb/client";
import { useId, useMemo, useReducer, useState } from "preact/hooks";
import { useSize } from "./browser.ts";
import type { Line, Sheet } from "./sheet.ts";
import { isNumeric, text } from "./values.ts";

// These three agree with result.css.
const rowPixels = 28;
const headerPixels = 34;
const flashMillis = 1200;
/** Browsers lay out nothing much taller. Past it, a pixel of scrolling passes more than a pixel of rows. */
const maxPixels = 15_000_000;
const spareRows = 8;
const maxColumnCharacters = 56;
const maxCellCharacters = 2000;

interface Props {
  sheet: Sheet;
  label: string;
  format?(value: Value | undefined, column: Column): string;
  onOpen?(row: Row): void;
}

/** Draws only the rows in view, and flashes those that have just changed. */
export function Grid({ sheet, label, format = text, onOpen }: Props) {
  const id = useId();
  const { ref, height } = useSize<HTMLDivElement>();
  const [scrolled, setScrolled] = useState(0);
  const [active, setActive] = useState(-1);
  const [, redraw] = useReducer<number, void>((n) => n + 1, 0);
  const { lines, columns, order } = sheet;

  const view = Math.max(height - headerPixels, rowPixels);
  const full = lines.length * rowPixels;
  const body = Math.min(full, maxPixels);
  const scale = full > body ? (full - view) / (body - view) : 1;
  const top = Math.max(0, Math.min(scrolled, body - view));
  const first = Math.max(0, Math.floor((top * scale) / rowPixels) - spareRows);
  const shown = lines.slice(first, first + Math.ceil(view / rowPixels) + 2 * spareRows);
  const cells = shown.map(({ row }) => columns.map((column, i) => format(row[i], column).slice(0, maxCellCharacters)));

  // Columns only ever widen, so that they do not tremble.
  const widths = useMemo(() => columns.map((column) => column.name.length + 3), [columns]);
  for (const [i, width] of widths.entries()) {
    widths[i] = Math.min(maxColumnCharacters, Math.max(width, ...cells.map((row) => row[i]?.length ?? 0)));
  }
  const template = widths.map((width) => `calc(${width}ch + 26px)`).join(" ");

  const sortBy = (column: number) => {
    const same = order?.column === column;
    sheet.sort(same && order.descending ? undefined : { column, descending: same });
    redraw();
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== ref.current) return;
    const page = Math.floor(view / rowPixels);
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const step = steps[event.key];
    const line = lines[active];
    if (event.key === "Enter" && line) onOpen?.(line.row);
    if (!step) return;
    event.preventDefault();
    const next = Math.max(0, Math.min(lines.length - 1, active + step));
    setActive(next);
    const offset = Math.max((next + 1) * rowPixels - view, Math.min(next * rowPixels, top * scale));
    ref.current?.scrollTo({ top: offset / scale });
  };

  const now = performance.now();
  const fresh = (time: number | undefined) => time !== undefined && now - time < flashMillis;
  const drawRow = (line: Line, n: number) => (
    <div
      key={line.id}
      id={`${id}-${first + n}`}
      role="row"
      aria-rowindex={first + n + 2}
      aria-selected={first + n === active}
      class={fresh(line.insertedAt) ? "inserted" : undefined}
      onClick={() => (onOpen ? onOpen(line.row) : setActive(first + n))}
    >
      {columns.map((column, i) => {
        const cell = cells[n]?.[i] ?? "";
        const kinds = [isNumeric(column) && "number", line.row[i] === null && "null", fresh(line.changedAt?.[i]) && "changed"];
        return (
          // A new key starts the flash again.
          <div
            key={`${i} ${line.changedAt?.[i]}`}
            role="gridcell"
            class={kinds.filter(Boolean).join(" ")}
            title={cell.length > maxColumnCharacters ? cell : undefined}
          >
            {cell}
          </div>
        );
      })}
    </div>
  );

  return (
    <div
      ref={ref}
      class={onOpen ? "grid opens" : "grid"}
      style={{ "--columns": template }}
      role="grid"
      tabIndex={0}
      aria-label={label}
      aria-rowcount={lines.length + 1}
      aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
      onKeyDown={onKeyDown}
    >
      <div role="row" class="heading" aria-rowindex={1}>
        {columns.map((column, i) => (
          <div
            key={i}
            role="columnheader"
            class={isNumeric(column) ? "number" : undefined}
            aria-sort={order?.column !== i ? undefined : order.descending ? "descending" : "ascending"}
          >
            <button type="button" title={column.type} onClick={() => sortBy(i)}>
              {column.name}
            </button>
          </div>
        ))}
      </div>
      <div role="rowgroup" style={{ height: `${body}px` }}>
        <div style={{ transform: `translateY(${top - top * scale + first * rowPixels}px)` }}>{shown.map(drawRow)}</div>
      </div>
      {lines.length === 0 && <div class="empty">{sheet.events ? "No event has come yet." : "No rows."}</div>}
    </div>
  );
}
