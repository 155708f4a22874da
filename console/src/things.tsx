// The pages that the tree leads to: all of a branch, and one thing of it.
import type { Row } from "@heddledb/client";
import { type Branch, type Fields, selectAll } from "./branches.ts";
import { go, link } from "./browser.ts";
import { Grid } from "./grid.tsx";
import { Operators } from "./operators.tsx";
import { useLive, useOnce } from "./queries.ts";
import type { Sheet } from "./sheet.ts";
import { friendly, quoteName, quoteText, text } from "./values.ts";
import { ActionButton, Answered, Badge, Empty, Icon } from "./widgets.tsx";

export function BranchPage({ branch }: { branch: Branch }) {
  const answer = useLive(branch.sql);
  const { sheet } = answer;
  if (sheet && !sheet.order) sheet.sort({ column: 0, descending: false });
  return (
    <section class="page" aria-label={branch.title}>
      <header>
        <h1>{branch.title}</h1>
        {branch.actions?.map((action) => (
          <ActionButton key={action.label} action={action} />
        ))}
      </header>
      <div class="card result">
        <Answered answer={answer}>
          {(rows) =>
            rows.lines.length === 0 ? (
              <Empty title={`No ${branch.id}`}>{branch.absence}</Empty>
            ) : (
              <Grid
                sheet={rows}
                label={branch.title}
                format={friendly}
                onOpen={(row) => go(branch.id, text(rows.field(row, branch.key)))}
              />
            )
          }
        </Answered>
      </div>
    </section>
  );
}

export function ThingPage({ branch, id, onWatch }: { branch: Branch; id: string; onWatch(sql: string): void }) {
  const answer = useLive(
    `SELECT *, ${branch.label} AS label FROM (${branch.sql}) AS things WHERE ${quoteName(branch.key)}::text = ${quoteText(id)}`,
  );
  const { sheet } = answer;
  const row = sheet?.lines[0]?.row;
  const field: Fields | undefined = sheet && row && ((name) => sheet.field(row, name));
  const operators = field && branch.operators?.(field);
  return (
    <section class="page scrolls" aria-label={branch.title}>
      <header>
        <h1>
          <a href={link(branch.id)}>{branch.title}</a> <Icon name="chevron" /> <span>{field ? text(field("label")) : id}</span>
          {field?.("state") && <Badge state={text(field("state"))} />}
        </h1>
        {field && branch.actionsOn?.(field).map((action) => <ActionButton key={action.label} action={action} />)}
        {field && branch.relations && (
          <button type="button" class="primary" onClick={() => onWatch(selectAll(text(field("schema")), text(field("name"))))}>
            <Icon name="watch" /> Watch
          </button>
        )}
      </header>
      <div class="card">
        <Answered answer={answer}>
          {(rows) =>
            row ? (
              <Properties references={branch.references} sheet={rows} row={row} />
            ) : (
              <Empty title="It is not here">It has ended or been dropped, or your role may not see it.</Empty>
            )
          }
        </Answered>
      </div>
      {operators && (
        <div class="card">
          <h2>Operators</h2>
          <Operators where={operators} />
        </div>
      )}
      {field && branch.relations && <Definition oid={text(field("id"))} />}
      {branch.id === "servers" && field?.("this_server") && <Health />}
    </section>
  );
}

function Properties({ references, sheet, row }: { references?: Branch["references"]; sheet: Sheet; row: Row }) {
  return (
    <dl class="properties">
      {sheet.columns.map((column, i) => {
        const long = column.name === "query" || column.name === "error";
        if (column.name === "label" || column.name === "state" || (long && !row[i])) return null;
        const [shown, target] = [friendly(row[i], column), references?.[column.name]];
        return (
          <div key={column.name} class={long ? "long" : undefined}>
            <dt>{column.name.replace(/_bytes$/, "").replaceAll("_", " ")}</dt>
            <dd>
              {long ? <pre>{shown}</pre> : target && row[i] !== null ? <a href={link(target, text(row[i]))}>{shown}</a> : shown}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

function Definition({ oid }: { oid: string }) {
  const columns = useOnce(`SELECT attname AS "column", format_type(atttypid, atttypmod) AS type, NOT attnotnull AS nullable,
    pg_get_expr(adbin, adrelid) AS "default" FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum`);
  const parts =
    useOnce(`SELECT part FROM (SELECT pg_get_viewdef(${oid}::oid) UNION ALL SELECT 'PARTITION BY ' || pg_get_partkeydef(${oid}::oid)
    UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = ${oid}) AS parts (part) WHERE part <> ''`);
  return (
    <>
      <div class="card">
        <h2>Columns</h2>
        <Answered answer={columns}>{(sheet) => <SmallTable sheet={sheet} />}</Answered>
      </div>
      {parts.sheet?.lines.length !== 0 && (
        <div class="card">
          <h2>Definition</h2>
          <Answered answer={parts}>
            {(sheet) => <pre>{sheet.lines.map(({ row }) => text(row[0]).trim()).join("\n")}</pre>}
          </Answered>
        </div>
      )}
    </>
  );
}

/** Only the server that serves the console tells its lag and memory. */
function Health() {
  const answer = useLive(`SELECT
    max(value) FILTER (WHERE name = 'replication_lag_entries') AS entries_behind,
    max(value) FILTER (WHERE name = 'replication_lag_seconds') * interval '1 second' AS replication_lag,
    max(value) FILTER (WHERE name = 'queue_lag_seconds') * interval '1 second' AS longest_queue_lag,
    max(value) FILTER (WHERE name = 'queue_bytes') AS queued_bytes,
    max(value) FILTER (WHERE name = 'memory_bytes') AS memory_bytes,
    max(value) FILTER (WHERE name = 'commits_per_second') AS commits_per_second FROM heddle.statistics`);
  return (
    <div class="card">
      <h2>Lag and load</h2>
      <Answered answer={answer}>{(sheet) => <Properties sheet={sheet} row={sheet.lines[0]?.row ?? []} />}</Answered>
    </div>
  );
}

function SmallTable({ sheet }: { sheet: Sheet }) {
  return (
    <table>
      <thead>
        <tr>
          {sheet.columns.map(({ name }) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {sheet.lines.map(({ id, row }) => (
          <tr key={id}>
            {sheet.columns.map((column, i) => (
              <td key={column.name}>{friendly(row[i], column)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
