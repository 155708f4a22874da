import { HeddleError, type Result } from "@heddledb/client";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { selectAll } from "./branches.ts";
import { preferences } from "./browser.ts";
import { Chart } from "./chart.tsx";
import { Editor, type Relation, type Statement } from "./editor.ts";
import { Grid } from "./grid.tsx";
import { PointMap } from "./map.tsx";
import { Operators } from "./operators.tsx";
import { type Answer, useConnectionState, useConnections, useOnce, watch } from "./queries.ts";
import { maxEvents, Sheet } from "./sheet.ts";
import { count, quantity, text } from "./values.ts";
import { Answered, Badge, Choice, Empty, Failure, Icon } from "./widgets.tsx";

const tabs = ["Grid", "Chart", "Map", "Operators"] as const;
const modifier = /Mac|iP/.test(navigator.userAgent) ? "⌘" : "Ctrl";
const maxSuggestions = 12;

const relationsQuery = `SELECT nspname, relname, array_agg(attname::text ORDER BY attnum)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
  WHERE relkind IN ('r', 'v', 'm') AND NOT attisdropped AND nspname NOT IN ('pg_catalog', 'information_schema')
  GROUP BY 1, 2 ORDER BY 1, 2`;

/** One press of Run or Watch, and what has come of it. */
interface Attempt extends Answer {
  number: number;
  watched: boolean;
  going: boolean;
  summary?: string;
  notices?: Result["notices"];
}

/** A query that another page asks to have watched. Each request is a new object. */
export interface Request {
  sql: string;
}

export function QueryPage({ shown, request }: { shown: boolean; request?: Request }) {
  const client = useConnections().editor;
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<Editor | undefined>(undefined);
  const current = useRef({ number: 0, stop() {} });
  const [attempt, setAttempt] = useState<Attempt>();
  const [tab, setTab] = useState<(typeof tabs)[number]>("Grid");
  const catalog = useOnce(shown ? relationsQuery : undefined);

  const start = (watched: boolean) => {
    const statement: Statement | undefined = editor.current?.statement;
    if (!statement?.sql.trim()) return;
    current.current.stop();
    const number = ++current.current.number;
    const { sql, added } = watched ? asQuery(statement.sql) : { sql: statement.sql, added: 0 };
    const report = (news: Partial<Attempt>) => {
      if (current.current.number !== number) return;
      const position = news.error instanceof HeddleError && news.error.position;
      if (position) editor.current?.underline(statement, position - added);
      setAttempt((before) => before && { ...before, ...news });
    };
    editor.current?.underline(statement);
    setAttempt({ number, watched, going: true });
    if (watched) {
      const end = watch(client, sql, (answer) => report({ ...answer, going: !answer.error }));
      current.current.stop = () => {
        end();
        report({ going: false });
      };
      return;
    }
    const [controller, began] = [new AbortController(), performance.now()];
    current.current.stop = () => controller.abort();
    client.query(sql, [], { signal: controller.signal }).then(
      ({ columns, rows, tag, notices }) => {
        const summary = `${tag} in ${quantity((performance.now() - began) / 1000, "seconds")}`;
        report({ going: false, summary, notices, sheet: columns.length > 0 ? new Sheet(columns, rows) : undefined });
        if (/\b(create|alter|drop)\b/i.test(sql)) catalog.retry();
      },
      (error: Error) => report({ going: false, error }),
    );
  };
  const watchText = (sql: string) => {
    editor.current?.replace(sql);
    start(true);
  };

  useLayoutEffect(() => {
    if (!host.current) return;
    const made = new Editor(host.current, preferences.get("sql") ?? "", {
      run: () => start(false),
      watch: () => start(true),
      change: (sql) => preferences.set("sql", /\bpassword\b/i.test(sql) ? "" : sql),
    });
    editor.current = made;
    return () => {
      current.current.stop();
      made.destroy();
    };
  }, []);
  useEffect(() => request && watchText(request.sql), [request]);
  useEffect(() => catalog.sheet && editor.current?.offer(relationsOf(catalog.sheet)), [catalog.sheet]);
  useEffect(() => {
    // A page that was chosen in the tree leaves the focus there.
    if (shown && !document.activeElement?.closest(".tree")) editor.current?.focus();
  }, [shown]);

  return (
    <section class="page" hidden={!shown} aria-label="Query">
      <header>
        <h1>Query</h1>
        <button type="button" disabled={!attempt?.going} onClick={() => current.current.stop()}>
          <Icon name="stop" /> Stop
        </button>
        <button type="button" title={`Run once (${modifier}+Enter)`} onClick={() => start(false)}>
          <Icon name="run" /> Run
        </button>
        <button
          type="button"
          class="primary"
          title={`Keep the result current (${modifier}+Shift+Enter)`}
          onClick={() => start(true)}
        >
          <Icon name="watch" /> Watch
        </button>
      </header>
      <div ref={host} class="card editor" />
      <div class="card result">
        {attempt ? (
          <>
            <header>
              <Choice label="Show as" options={tabs} value={tab} onChange={setTab} />
              <Status attempt={attempt} />
            </header>
            {attempt.error && <Failure error={attempt.error} />}
            {attempt.notices?.map((notice, i) => (
              <p key={i} class="note">
                {notice.severity}: {notice.message}
              </p>
            ))}
            {shown && <Outcome key={attempt.number} attempt={attempt} tab={tab} />}
          </>
        ) : (
          <Welcome relations={catalog.sheet ? relationsOf(catalog.sheet) : []} onWatch={watchText} />
        )}
      </div>
    </section>
  );
}

/**
 * Brackets make sure that a text is read as a query. As a name it could be a durable subscription's, and watching that would
 * take its queue from the application that reads it.
 */
function asQuery(sql: string): { sql: string; added: number } {
  if (/^\s*((select|with|table)\s|(subscribe\s*)?\()/i.test(sql)) return { sql, added: 0 };
  return { sql: `(${sql.replace(/;\s*$/, "")}\n)`, added: 1 };
}

function relationsOf(sheet: Sheet): Relation[] {
  return sheet.lines.map(({ row: [schema, name, columns] }) => ({
    schema: text(schema),
    name: text(name),
    columns: Array.isArray(columns) ? columns.map(text) : [],
  }));
}

function Welcome({ relations, onWatch }: { relations: Relation[]; onWatch(sql: string): void }) {
  const own = relations.filter(({ schema }) => schema !== "heddle").slice(0, maxSuggestions);
  return (
    <Empty title="Any query can be live">
      <p>
        Run gives a result once. Watch keeps it current as the data changes.
        <br />
        <kbd>{modifier}+Enter</kbd> runs, and <kbd>{modifier}+Shift+Enter</kbd> watches.
      </p>
      <div class="suggestions">
        {[...own, { schema: "heddle", name: "statistics" }].map(({ schema, name }) => (
          <button key={selectAll(schema, name)} type="button" onClick={() => onWatch(selectAll(schema, name))}>
            <Icon name="watch" /> {schema === "public" ? name : `${schema}.${name}`}
          </button>
        ))}
      </div>
    </Empty>
  );
}

function Status({ attempt: { sheet, error, watched, going, summary } }: { attempt: Attempt }) {
  const connection = useConnectionState(useConnections().editor);
  if (!watched) return <output>{going ? "Running…" : summary}</output>;
  const state = error ? "failed" : !going ? "ended" : connection !== "open" ? connection : sheet ? "live" : "starting";
  return (
    <div class="status">
      {sheet && <span>{count(sheet.events ? sheet.changes.insert : sheet.lines.length, sheet.events ? "event" : "row")}</span>}
      {sheet?.events && sheet.changes.insert > maxEvents && <span>the last {count(maxEvents)} are shown</span>}
      {sheet?.events === false && (
        <span>
          {count(sheet.changes.insert)} inserted · {count(sheet.changes.update)} updated · {count(sheet.changes.delete)} deleted
        </span>
      )}
      <output>
        <Badge state={state} />
      </output>
    </div>
  );
}

function Outcome({ attempt, tab }: { attempt: Attempt; tab: (typeof tabs)[number] }) {
  const { sheet, error, watched, going, summary } = attempt;
  const open = useConnectionState(useConnections().editor) === "open";
  if (!sheet)
    return error ? null : going ? (
      <div class="empty patient">Waiting for the result…</div>
    ) : (
      <Empty title={summary ? "Done" : "Stopped"} />
    );
  switch (tab) {
    case "Grid":
      return <Grid sheet={sheet} label="Result" />;
    case "Chart":
      return <Chart sheet={sheet} live={going && open} />;
    case "Map":
      return <PointMap sheet={sheet} />;
    case "Operators":
      if (!watched || !going) return <Empty title="No operators">A query has operators only while it is watched.</Empty>;
      return open ? <WatchedOperators /> : <Empty title="Waiting for the server" />;
  }
}

function WatchedOperators() {
  const session = useOnce("SELECT pg_backend_pid()", "editor");
  const latest = (pid: string) => `subscription = (SELECT max(id) FROM heddle.subscriptions WHERE session = ${pid})`;
  return <Answered answer={session}>{({ lines }) => <Operators where={latest(text(lines[0]?.row[0]))} />}</Answered>;
}
