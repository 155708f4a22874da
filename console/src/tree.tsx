import { useState } from "preact/hooks";
import { type Branch, branches } from "./branches.ts";
import { link } from "./browser.ts";
import { useLive } from "./queries.ts";
import { count, quoteName, text } from "./values.ts";
import { Icon, tone } from "./widgets.tsx";

/** A branch lists this many. Its own page has them all. */
const maxLeaves = 50;

/** All that the server has. The arrow keys move through it, and open and close its branches. */
export function Tree({ path }: { path: string[] }) {
  const onKeyDown = (event: KeyboardEvent) => {
    const links = [...(event.currentTarget as HTMLElement).querySelectorAll("a")];
    const at = links.indexOf(event.target as HTMLAnchorElement);
    const places: Record<string, number> = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: links.length - 1 };
    const next = links[places[event.key] ?? -1];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
  return (
    <nav class="tree" aria-label="Database" onKeyDown={onKeyDown}>
      <ul>
        {branches.map((branch) => (
          <Limb key={branch.id} branch={branch} path={path} />
        ))}
      </ul>
    </nav>
  );
}

function Limb({ branch, path: [page, chosen] }: { branch: Branch; path: string[] }) {
  const [open, setOpen] = useState(branch.relations === true || branch.id === "servers");
  const { sheet, error, retry } = useLive(
    `SELECT ${quoteName(branch.key)}, ${branch.label}, ${branch.state ?? "NULL::text"} FROM (${branch.sql}) AS things`,
  );
  if (sheet && !sheet.order) sheet.sort({ column: branch.relations ? 1 : 0, descending: false });
  const lines = error ? [] : (sheet?.lines ?? []);
  const troubled = lines.some(({ row }) => row[2] !== null && tone(text(row[2])) === "bad");
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "ArrowRight" && event.key !== "ArrowLeft") return;
    if (event.key === "ArrowLeft") (event.currentTarget as HTMLElement).querySelector("a")?.focus();
    setOpen(event.key === "ArrowRight");
  };
  return (
    <li onKeyDown={onKeyDown}>
      <div class="limb">
        <button type="button" tabIndex={-1} aria-label={`List ${branch.id}`} aria-expanded={open} onClick={() => setOpen(!open)}>
          <Icon name="chevron" />
        </button>
        <a
          href={link(branch.id)}
          aria-current={page === branch.id && chosen === undefined ? "page" : undefined}
          onClick={() => error && retry()}
        >
          <Icon name={branch.id} />
          <span>{branch.title}</span>
          <small class={error || troubled ? "bad" : undefined} title={error?.message}>
            {error ? "failed" : sheet && count(lines.length)}
          </small>
        </a>
      </div>
      {open && (
        <ul>
          {lines.slice(0, maxLeaves).map(({ id, row: [key, label, state] }) => (
            <li key={id}>
              <a
                href={link(branch.id, text(key))}
                tabIndex={-1}
                aria-current={page === branch.id && chosen === text(key) ? "page" : undefined}
              >
                <span>{text(label)}</span>
                {state !== null && <i class={`dot ${tone(text(state))}`} title={text(state)} />}
              </a>
            </li>
          ))}
          {lines.length > maxLeaves && (
            <li>
              <a href={link(branch.id)} tabIndex={-1} class="more">
                and {count(lines.length - maxLeaves)} more
              </a>
            </li>
          )}
        </ul>
      )}
    </li>
  );
}
