// Places on the globe, and the window through which a map sees them. The projection is equirectangular.
import type { Column, Row } from "@heddledb/client";
import { isNumeric, text } from "./values.ts";

export interface Place {
  lat: number;
  lon: number;
}

/** A centre, and the pixels in a degree of latitude. */
export interface View extends Place {
  zoom: number;
}

/** Returns the way to read a row's place: from a geopoint, or from columns named for latitude and longitude. */
export function locator(columns: readonly Column[]): ((row: Row) => Place | undefined) | undefined {
  const valid = (lat: number, lon: number) => (Math.abs(lat) <= 90 && Math.abs(lon) <= 360 ? { lat, lon } : undefined);
  const point = columns.findIndex((column) => column.type === "geopoint");
  if (point >= 0) {
    return (row) => {
      const [lat, lon] = text(row[point]).slice(1, -1).split(",");
      return valid(Number(lat), Number(lon));
    };
  }
  const lat = columns.findIndex((column) => isNumeric(column) && /^lat(itude)?$/i.test(column.name));
  const lon = columns.findIndex((column) => isNumeric(column) && /^(lng|lon(g|gitude)?)$/i.test(column.name));
  return lat >= 0 && lon >= 0 ? (row) => valid(Number(row[lat] ?? NaN), Number(row[lon] ?? NaN)) : undefined;
}

/** The same longitude, from -180 to 180. */
export function wrap(lon: number): number {
  return lon - 360 * Math.round(lon / 360);
}

/** The pixels in a degree of longitude. */
export function eastZoom(view: View): number {
  return view.zoom * Math.max(Math.cos((view.lat * Math.PI) / 180), 0.2);
}

/** The view that holds all the places, across the date line if that is the shorter way. */
export function fit(places: readonly Place[], width: number, height: number): View {
  const extent = (measure: (place: Place) => number) => {
    let [least, most] = [Infinity, -Infinity];
    for (const place of places) {
      least = Math.min(least, measure(place));
      most = Math.max(most, measure(place));
    }
    return places.length > 0 ? { middle: (least + most) / 2, size: Math.max(most - least, 0.002) } : { middle: 0, size: 180 };
  };
  const north = extent((place) => place.lat);
  const [direct, across] = [extent((place) => wrap(place.lon)), extent((place) => wrap(place.lon - 180) + 180)];
  const east = direct.size <= across.size ? direct : across;
  const view = { lat: north.middle, lon: east.middle, zoom: 1 };
  return { ...view, zoom: 0.8 * Math.min(height / north.size, width / (east.size * eastZoom(view))) };
}

/** The least of 1, 2 or 5 times a power of ten that is at least the size. */
export function roundUp(size: number): number {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((step) => step * power >= size) ?? 10);
}
