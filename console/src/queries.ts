// Queries as hooks. All that the console knows comes through these, by SQL.
import type { Client, Row } from "@heddledb/client";
import { createContext } from "preact";
import { useCallback, useContext, useEffect, useState } from "preact/hooks";
import { Sheet } from "./sheet.ts";

/** The editor has a connection of its own, so that its transactions and long queries hold up no other page. */
export interface Connections {
  pages: Client;
  editor: Client;
}

export const Connected = createContext<Connections | undefined>(undefined);

export function useConnections(): Connections {
  const connections = useContext(Connected);
  if (!connections) throw new Error("a page is shown before the login");
  return connections;
}

export function useConnectionState(client: Client): Client["state"] {
  const [state, setState] = useState(client.state);
  useEffect(() => {
    setState(client.state);
    return client.onState(setState);
  }, [client]);
  return state;
}

/** What a query has given so far: nothing yet, rows, an error, or rows and then an error. */
export interface Answer {
  sheet?: Sheet;
  error?: Error;
}

export type Retriable = Answer & { retry(): void };

/** Faster changes are summed by the server. */
const deliveryMillis = 100;

/** Keeps a sheet current and reports each change, until the function that it returns is called. */
export function watch(client: Client, sql: string, report: (answer: Answer) => void): () => void {
  let sheet: Sheet | undefined;
  let timer: number | undefined;
  const subscription = client.subscribe(sql, {
    intervalMillis: deliveryMillis,
    onCommit({ deltas }, { columns, events }) {
      if (sheet) sheet.apply(deltas, performance.now());
      else
        sheet = new Sheet(
          columns,
          deltas.map((delta): Row => delta.row),
          events,
        );
      // Each event is a commit of its own, so a delivery may be thousands.
      timer ??= window.setTimeout(() => {
        timer = undefined;
        report({ sheet });
      }, deliveryMillis / 4);
    },
    onError(error) {
      clearTimeout(timer);
      report({ sheet, error });
    },
  });
  return () => {
    clearTimeout(timer);
    subscription.close();
  };
}

function fetchOnce(client: Client, sql: string, report: (answer: Answer) => void): () => void {
  let wanted = true;
  client.query(sql).then(
    ({ columns, rows }) => wanted && report({ sheet: new Sheet(columns, rows) }),
    (error: Error) => wanted && report({ error }),
  );
  return () => {
    wanted = false;
  };
}

function useAnswer(ask: typeof watch, client: Client, sql: string | undefined): Retriable {
  const [latest, setLatest] = useState<{ sql: string; answer: Answer }>();
  const [tries, setTries] = useState(0);
  const retry = useCallback(() => setTries((n) => n + 1), []);
  useEffect(() => (sql ? ask(client, sql, (answer) => setLatest({ sql, answer })) : undefined), [ask, client, sql, tries]);
  const answer = latest && latest.sql === sql ? latest.answer : {};
  const failed = answer.error !== undefined;
  useEffect(() => (failed ? client.onState((state) => state === "open" && retry()) : undefined), [client, failed, retry]);
  return { ...answer, retry };
}

/** The result of a query, kept current. */
export function useLive(sql: string | undefined): Retriable {
  return useAnswer(watch, useConnections().pages, sql);
}

/** The result of a query, as it was when it was asked. */
export function useOnce(sql: string | undefined, on: keyof Connections = "pages"): Retriable {
  return useAnswer(fetchOnce, useConnections()[on], sql);
}
