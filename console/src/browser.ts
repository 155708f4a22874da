// What the console keeps in the browser, and learns from it: the address, preferences, the theme and sizes.
import { createContext } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

/** The address of a page, such as #/tables/16384. */
export function link(...path: string[]): string {
  return `#/${path.map(encodeURIComponent).join("/")}`;
}

export function go(...path: string[]): void {
  location.hash = link(...path);
}

export function usePath(): string[] {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  try {
    return hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [hash]; // which is no page
  }
}

/** A browser may forbid storage. The console then forgets. */
export const preferences = {
  get(name: string): string | undefined {
    try {
      return localStorage.getItem(`heddle.${name}`) ?? undefined;
    } catch {
      return undefined;
    }
  },
  set(name: string, value: string): void {
    try {
      localStorage.setItem(`heddle.${name}`, value);
    } catch {}
  },
};

/** Whatever draws on a canvas reads this, so as to draw again in the new colours. */
export const Theme = createContext("light");

export function useTheme(): [theme: string, toggle: () => void] {
  const [theme, setTheme] = useState(
    () => preferences.get("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
  );
  document.documentElement.dataset.theme = theme;
  const other = theme === "dark" ? "light" : "dark";
  const toggle = () => {
    preferences.set("theme", other);
    setTheme(other);
  };
  return [theme, toggle];
}

/** The present value of a variable of theme.css. */
export function themed(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export const seriesColours = 8;

export function seriesColour(index: number): string {
  return themed(`series-${index % seriesColours}`);
}

/** Follows the size of the element that is given the ref. */
export function useSize<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useEffect(() => {
    const element = ref.current;
    if (!element) return;
    const observer = new ResizeObserver(() => setSize({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}
