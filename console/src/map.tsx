import { useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { seriesColour, Theme, themed, useSize } from "./browser.ts";
import { eastZoom, fit, locator, type Place, roundUp, type View, wrap } from "./projection.ts";
import type { Line, Sheet } from "./sheet.ts";
import { count, text } from "./values.ts";
import { Empty } from "./widgets.tsx";

/** More points than this are drawn as specks, with no names or trails. */
const maxNamed = 200;
const speckPixels = 3;
const trailLength = 150;
const metresPerDegree = 111_195;
const [minZoom, maxZoom] = [0.5, 1e7];

/** A row's place, and where it was before. */
interface Mark extends Place {
  row: Line["row"];
  trail: Place[];
}

/** Draws a result's points on a graticule. It follows them until it is moved by hand. */
export function PointMap({ sheet }: { sheet: Sheet }) {
  useContext(Theme);
  const { ref, width, height } = useSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [chosen, setChosen] = useState<View>();
  const fitted = useRef<View | undefined>(undefined);
  const known = useMemo(() => new WeakMap<Line, Mark>(), []);
  const locate = locator(sheet.columns);

  const marks: Mark[] = [];
  for (const line of locate ? sheet.lines : []) {
    let mark = known.get(line);
    if (mark?.row !== line.row) {
      const place = locate?.(line.row);
      if (!place) continue;
      const trail =
        mark && sheet.lines.length <= maxNamed ? [...mark.trail.slice(-trailLength), { lat: mark.lat, lon: mark.lon }] : [];
      mark = { lat: place.lat, lon: place.lon, row: line.row, trail };
      known.set(line, mark);
    }
    marks.push(mark);
  }
  // The view holds still for as long as it holds every point.
  const holds = (view: View) =>
    marks.every(
      (mark) =>
        Math.abs(mark.lat - view.lat) * view.zoom < height / 2 &&
        Math.abs(wrap(mark.lon - view.lon)) * eastZoom(view) < width / 2,
    );
  if (width > 0 && marks.length > 0 && !(fitted.current && holds(fitted.current))) fitted.current = fit(marks, width, height);
  const view = chosen ?? fitted.current ?? fit([], width, height);

  useEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen || width === 0) return;
    pen.canvas.width = width * devicePixelRatio;
    pen.canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${themed("sans")}`;
    drawGraticule(pen, view, width, height);
    if (marks.length > maxNamed) return drawSpecks(pen, view, marks, width, height);
    pen.translate(width / 2, height / 2);
    drawMarks(
      pen,
      view,
      marks,
      sheet.columns.findIndex((column) => /^(text|varchar|bpchar)$/.test(column.type)),
    );
  });

  const pan = (right: number, down: number) =>
    setChosen((before = view) => ({
      lat: Math.max(-90, Math.min(90, before.lat + down / before.zoom)),
      lon: before.lon - right / eastZoom(before),
      zoom: before.zoom,
    }));
  const zoom = (factor: number) =>
    setChosen((before = view) => ({ ...before, zoom: Math.max(minZoom, Math.min(maxZoom, before.zoom * factor)) }));
  const refit = () => {
    fitted.current = fit(marks, width, height);
    setChosen(undefined);
  };
  const keys: Record<string, () => void> = {
    ArrowLeft: () => pan(60, 0),
    ArrowRight: () => pan(-60, 0),
    ArrowUp: () => pan(0, 60),
    ArrowDown: () => pan(0, -60),
    "+": () => zoom(1.5),
    "-": () => zoom(1 / 1.5),
  };

  if (!locate) return <Empty title="Nothing to map">A map needs a geopoint, or columns named lat and lon.</Empty>;
  return (
    <div ref={ref} class="map">
      <canvas
        ref={canvas}
        tabIndex={0}
        aria-label={`Map of ${count(marks.length, "point")}`}
        onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={(event) => event.buttons === 1 && pan(event.movementX, event.movementY)}
        onWheel={(event) => zoom(Math.exp(-event.deltaY / 400))}
        onKeyDown={(event) => keys[event.key]?.()}
      />
      <div class="controls">
        <button type="button" aria-label="Zoom in" onClick={keys["+"]}>
          +
        </button>
        <button type="button" aria-label="Zoom out" onClick={keys["-"]}>
          −
        </button>
        <button type="button" disabled={!chosen} onClick={refit}>
          Fit
        </button>
      </div>
    </div>
  );
}

function drawGraticule(pen: CanvasRenderingContext2D, view: View, width: number, height: number): void {
  const degrees = (angle: number, sides: string) => `${Number(Math.abs(angle).toFixed(6))}°${sides[angle < 0 ? 1 : 0]}`;
  const each = (centre: number, zoom: number, pixels: number, draw: (angle: number, offset: number) => void) => {
    const step = Math.min(roundUp(90 / zoom), 45);
    for (let i = Math.ceil((centre - pixels / 2 / zoom) / step); (i * step - centre) * zoom < pixels / 2; i++) {
      draw(i * step, Math.round((i * step - centre) * zoom));
    }
  };
  const [line, muted] = [themed("line"), themed("muted")];
  const rule = (x: number, y: number, across: number, down: number, label: string) => {
    pen.fillStyle = line;
    pen.fillRect(x, y, across, down);
    pen.fillStyle = muted;
    pen.fillText(label, x + 5, y + 14);
  };
  each(view.lon, eastZoom(view), width, (lon, offset) => rule(width / 2 + offset, 0, 1, height, degrees(wrap(lon), "EW")));
  each(
    view.lat,
    view.zoom,
    height,
    (lat, offset) => Math.abs(lat) <= 90 && rule(0, height / 2 - offset, width, 1, degrees(lat, "NS")),
  );
  const metres = roundUp((70 / view.zoom) * metresPerDegree);
  const pixels = (metres / metresPerDegree) * view.zoom;
  pen.fillRect(width - 16 - pixels, height - 14, pixels, 2);
  pen.fillText(metres >= 1000 ? `${count(metres / 1000)} km` : `${metres} m`, width - 16 - pixels, height - 20);
}

/** Counts the points in each square of a mosaic, which is far quicker than drawing each. The more, the darker. */
function drawSpecks(pen: CanvasRenderingContext2D, view: View, places: Place[], width: number, height: number): void {
  const mosaic = new OffscreenCanvas(Math.ceil(width / speckPixels), Math.ceil(height / speckPixels));
  const image = new ImageData(mosaic.width, mosaic.height);
  const east = eastZoom(view);
  for (const { lat, lon } of places) {
    const x = Math.floor((width / 2 + wrap(lon - view.lon) * east) / speckPixels);
    const y = Math.floor((height / 2 + (view.lat - lat) * view.zoom) / speckPixels);
    const opacity = 4 * (y * image.width + x) + 3;
    if (x >= 0 && x < image.width && y >= 0 && y < image.height) image.data[opacity] = (image.data[opacity] || 110) + 30;
  }
  const brush = mosaic.getContext("2d");
  if (!brush) return;
  brush.putImageData(image, 0, 0);
  brush.globalCompositeOperation = "source-in";
  brush.fillStyle = seriesColour(0);
  brush.fillRect(0, 0, mosaic.width, mosaic.height);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(mosaic, 0, 0, mosaic.width * speckPixels, mosaic.height * speckPixels);
}

function drawMarks(pen: CanvasRenderingContext2D, view: View, marks: Mark[], nameColumn: number): void {
  const east = eastZoom(view);
  const at = (place: Place): [number, number] => [wrap(place.lon - view.lon) * east, (view.lat - place.lat) * view.zoom];
  const [colour, ink] = [seriesColour(0), themed("text")];
  pen.strokeStyle = `${colour}55`;
  pen.lineWidth = 2;
  for (const mark of marks) {
    const [x, y] = at(mark);
    pen.beginPath();
    for (const place of [...mark.trail, mark]) pen.lineTo(x + wrap(place.lon - mark.lon) * east, at(place)[1]);
    pen.stroke();
    pen.beginPath();
    pen.arc(x, y, 4.5, 0, 2 * Math.PI);
    pen.fillStyle = colour;
    pen.fill();
    pen.fillStyle = ink;
    if (nameColumn >= 0) pen.fillText(text(mark.row[nameColumn]).slice(0, 24), x + 9, y + 4);
  }
}
