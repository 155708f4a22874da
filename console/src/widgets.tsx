// Small parts that the pages share.
import { HeddleError } from "@heddledb/client";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { type Retriable, useConnections } from "./queries.ts";
import type { Sheet } from "./sheet.ts";

const icons = {
  query: "M3 4l4 4-4 4M9 12h4",
  statistics: "M2 2v12h12M5 10l3-4 2 2 4-5",
  servers: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.1M4.5 11.25h.1",
  partitions: "M2.5 2.5H7V7H2.5zM9 2.5h4.5V7H9zM2.5 9H7v4.5H2.5zM9 9h4.5v4.5H9z",
  tables: "M2 3h12v10H2zM2 6.5h12M6 6.5V13",
  streams: "M2 5c2-2 4-2 6 0s4 2 6 0M2 11c2-2 4-2 6 0s4 2 6 0",
  views: "M1.5 8c3-6 10-6 13 0-3 6-10 6-13 0zM8 6.5a1.5 1.5 0 100 3 1.5 1.5 0 000-3",
  subscriptions: "M3 3a10 10 0 0110 10M3 7.5A5.5 5.5 0 018.5 13M3.5 12.5h.1",
  clients: "M2 3h12v8H2zM6 14h4",
  links: "M2 5h11l-2.5-2.5M14 11H3l2.5 2.5",
  chevron: "M6 4l4 4-4 4",
  run: "M4.5 3v10l8-5z",
  watch: "M1.5 8h3l2-5 3 10 2-5h3",
  stop: "M4 4h8v8H4z",
  theme: "M13.5 9.5a5.8 5.8 0 11-7-7 4.7 4.7 0 007 7z",
  leave: "M6 2.5H3v11h3M7 8h7l-3-3M14 8l-3 3",
};

export type IconName = keyof typeof icons;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon ${name}-icon`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={icons[name]} />
    </svg>
  );
}

/** Whether a state, of anything, is well, passing or wrong. */
export function tone(state: string): string {
  if (/^(up|settled|active|reading|running|open|live)$/.test(state)) return "good";
  if (/^(joining|leaving|moving|(re)?connecting|comparing|catching up|disconnected|idle in transaction)/.test(state))
    return "warning";
  return /^(down|unavailable|failing|stopped|closed|failed)$/.test(state) ? "bad" : "neutral";
}

export function Badge({ state }: { state: string }) {
  return <span class={`badge ${tone(state)}`}>{state}</span>;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry?: () => void }) {
  const { code, detail, hint } = error instanceof HeddleError ? error : ({} as Partial<HeddleError>);
  return (
    <div class="failure" role="alert">
      <div>
        <strong>{error.message}</strong> {code && <code>{code}</code>}
        {detail && <p>{detail}</p>}
        {hint && <p>Hint: {hint}</p>}
      </div>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** Shows an answer's rows once it has some, and otherwise why it has none. */
export function Answered({ answer, children }: { answer: Retriable; children: (sheet: Sheet) => ComponentChildren }) {
  if (answer.error) return <Failure error={answer.error} retry={answer.retry} />;
  return answer.sheet ? children(answer.sheet) : <div class="empty patient">Loading…</div>;
}

export function Choice<T extends string>(props: {
  label: string;
  options: readonly T[];
  value: T;
  onChange(value: NoInfer<T>): void;
}) {
  return (
    <fieldset class="choice" aria-label={props.label}>
      {props.options.map((option) => (
        <button key={option} type="button" aria-pressed={option === props.value} onClick={() => props.onChange(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}

export interface Action {
  label: string;
  consequence: string;
  sql: string;
  destructive?: boolean;
}

/** A button that shows its statement, and runs it once that is confirmed. */
export function ActionButton({ action }: { action: Action }) {
  const { pages } = useConnections();
  const dialog = useRef<HTMLDialogElement>(null);
  const [progress, setProgress] = useState<AbortController | Error | "done">();
  const running = progress instanceof AbortController;
  const open = () => {
    setProgress(undefined);
    dialog.current?.showModal();
  };
  const run = async () => {
    const controller = new AbortController();
    setProgress(controller);
    try {
      const { rows } = await pages.query(action.sql, [], { signal: controller.signal });
      setProgress(rows[0]?.[0] === false ? new Error("Nothing was done: it had ended already.") : "done");
    } catch (error) {
      setProgress(error as Error);
    }
  };
  return (
    <>
      <button type="button" class={action.destructive ? "danger" : ""} onClick={open}>
        {action.label}
      </button>
      <dialog ref={dialog} aria-label={action.label} onClose={() => running && progress.abort()}>
        <h2>{action.label}</h2>
        <p>{action.consequence}</p>
        <pre>{action.sql}</pre>
        {progress instanceof Error && <Failure error={progress} />}
        <footer>
          <output>{running ? "Working…" : progress === "done" && "Done."}</output>
          <button type="button" onClick={() => dialog.current?.close()}>
            {progress === "done" ? "Close" : "Cancel"}
          </button>
          {progress !== "done" && (
            <button type="button" class={action.destructive ? "primary danger" : "primary"} disabled={running} onClick={run}>
              Confirm
            </button>
          )}
        </footer>
      </dialog>
    </>
  );
}
