// The kinds of thing that the tree shows. Each is a query, with the statements that act on its rows.
import type { Value } from "@heddledb/client";
import { quoteName, quoteText, text } from "./values.ts";
import type { Action, IconName } from "./widgets.tsx";

/** Reads a column of one thing's row. */
export type Fields = (column: string) => Value;

export interface Branch {
  /** Its part of the address, and its icon. */
  id: IconName;
  title: string;
  /** Gives a row for each thing. */
  sql: string;
  /** The column that identifies a row. */
  key: string;
  /** Expressions over those rows. */
  label: string;
  state?: string;
  /** What to say when there are none. */
  absence: string;
  /** Its rows are relations, whose key is an OID. */
  relations?: boolean;
  actions?: Action[];
  actionsOn?(field: Fields): Action[];
  /** Picks a thing's rows of heddle.operators, if it has any. */
  operators?(field: Fields): string | undefined;
  /** The address of a thing that a column refers to. */
  references?: Record<string, IconName>;
}

export function selectAll(schema: string, name: string): string {
  return `SELECT * FROM ${schema === "public" ? "" : `${quoteName(schema)}.`}${quoteName(name)}`;
}

const shortName = "CASE schema WHEN 'public' THEN name ELSE schema || '.' || name END";

function relations(columns: string, condition: string, join = ""): string {
  return `SELECT relname::text AS name, nspname::text AS schema, ${columns}, rolname AS owner, c.oid::int8 AS id
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_roles r ON r.oid = relowner
    LEFT JOIN pg_am a ON a.oid = relam ${join}
    WHERE nspname NOT IN ('heddle', 'pg_catalog', 'information_schema') AND ${condition}`;
}

function ruleOf(field: Fields): string {
  return `rule = ${quoteText(text(field("name")))}`;
}

const rebalance: Action = {
  label: "Rebalance",
  consequence: "Partitions are spread evenly over the servers, while they go on serving. What was placed by hand is forgotten.",
  sql: "REBALANCE",
};

export const branches: Branch[] = [
  {
    id: "servers",
    title: "Servers",
    sql: `SELECT name, state, sql_addr, zone, voter, self AS this_server,
      (SELECT count(*) FROM heddle.partitions WHERE owner = n.name) AS partitions_owned FROM heddle.nodes n`,
    key: "name",
    label: "name",
    state: "state",
    absence: "This server has not joined its cluster yet.",
    actions: [rebalance],
  },
  {
    id: "partitions",
    title: "Partitions",
    sql: "SELECT id, state, owner, replicas, rows, placement FROM heddle.partitions",
    key: "id",
    label: "'Partition ' || id",
    state: "state",
    absence: "This server has not joined its cluster yet.",
    actions: [rebalance],
    references: { owner: "servers" },
  },
  {
    id: "tables",
    title: "Tables",
    sql: relations(
      "relnatts AS columns, reloptions AS options, relrowsecurity AS row_security",
      "relkind = 'r' AND amname = 'heap'",
    ),
    key: "id",
    label: shortName,
    absence: "Make one with CREATE TABLE.",
    relations: true,
  },
  {
    id: "streams",
    title: "Streams",
    sql: relations(
      "s.state, relkind = 'v' AS derived, s.events, s.late, s.retained, s.watermark, reloptions AS options",
      "amname = 'stream'",
      "LEFT JOIN heddle.streams s ON s.id = c.oid::int8",
    ),
    key: "id",
    label: shortName,
    state: "state",
    absence: "Make one with CREATE STREAM.",
    relations: true,
    operators: (field) => (field("derived") ? ruleOf(field) : undefined),
  },
  {
    id: "views",
    title: "Views",
    sql: relations(
      "relkind = 'm' AS materialized, relnatts AS columns",
      "relkind IN ('v', 'm') AND amname IS DISTINCT FROM 'stream'",
    ),
    key: "id",
    label: shortName,
    absence: "Make one with CREATE MATERIALIZED VIEW.",
    relations: true,
    operators: (field) => (field("materialized") ? ruleOf(field) : undefined),
  },
  {
    id: "subscriptions",
    title: "Subscriptions",
    sql: `SELECT id, name, state, lag, rows_per_second, queue_bytes, query, memory_bytes, delivered, commits,
      "interval", interval_misses, role, session AS client, error FROM heddle.subscriptions`,
    key: "id",
    label: "coalesce(name, id || ' · ' || left(query, 60))",
    state: "state",
    absence: "Your role has none on this server.",
    references: { client: "clients" },
    operators: (field) => (field("name") === null ? `subscription = ${field("id")}` : ruleOf(field)),
    actionsOn: (field) => [
      {
        label: "End subscription",
        consequence:
          field("name") === null
            ? "Its reader gets an error, and no more changes."
            : "Its reader gets an error. The subscription is durable, so it keeps its queue for the next reader.",
        sql: `SELECT end_subscription(${field("id")})`,
        destructive: true,
      },
    ],
  },
  {
    id: "clients",
    title: "Clients",
    sql: `SELECT pid, role, nullif(application, '') AS application, state, protocol, address, subscriptions, lag, queue_bytes, delivered, statements, errors,
      connected, query_start, query FROM heddle.clients`,
    key: "pid",
    label: "pid || ' · ' || coalesce(application, role || ' by ' || protocol)",
    state: "state",
    absence: "Your role has none on this server.",
    actionsOn: (field) => [
      {
        label: "Cancel statement",
        consequence: "The statement that it is running, if any, fails. It stays connected.",
        sql: `SELECT pg_cancel_backend(${field("pid")})`,
      },
      {
        label: "Disconnect",
        consequence: "Its transaction is rolled back and its connection closed. It may connect again.",
        sql: `SELECT pg_terminate_backend(${field("pid")})`,
        destructive: true,
      },
    ],
  },
  {
    id: "links",
    title: "Links",
    sql: `SELECT id, name, state, peer, staleness, unsent_bytes, direction, relations, accepted, address, current_at,
      bytes_sent, bytes_received, error, error_at FROM heddle.links`,
    key: "id",
    label: "name",
    state: "state",
    absence: "Make one with CREATE LINK.",
  },
];
