// The console: a login, and then a sidebar and the page that the address names.
import { render } from "preact";
import { useErrorBoundary, useState } from "preact/hooks";
import { branches } from "./branches.ts";
import { go, link, Theme, usePath, useTheme } from "./browser.ts";
import { Login } from "./login.tsx";
import { Connected, type Connections, useConnectionState, useConnections, useOnce } from "./queries.ts";
import { QueryPage, type Request } from "./query.tsx";
import { StatisticsPage } from "./statistics.tsx";
import { BranchPage, ThingPage } from "./things.tsx";
import { Tree } from "./tree.tsx";
import { Empty, Failure, Icon, tone } from "./widgets.tsx";
import "./styles/theme.css";
import "./styles/shell.css";
import "./styles/widgets.css";
import "./styles/result.css";
import "./styles/pages.css";

function Console() {
  const [theme, toggleTheme] = useTheme();
  const [connections, setConnections] = useState<Connections>();
  const [loggedOut, setLoggedOut] = useState(false);
  const [fault, recover] = useErrorBoundary();
  const logOut = () => {
    connections?.pages.close();
    connections?.editor.close();
    setLoggedOut(true);
    setConnections(undefined);
  };
  if (fault) return <Failure error={fault} retry={recover} />;
  if (!connections) return <Login eager={!loggedOut} onConnect={setConnections} />;
  return (
    <Theme.Provider value={theme}>
      <Connected.Provider value={connections}>
        <Shell onToggleTheme={toggleTheme} onLogOut={logOut} />
      </Connected.Provider>
    </Theme.Provider>
  );
}

function Shell({ onToggleTheme, onLogOut }: { onToggleTheme(): void; onLogOut(): void }) {
  const { pages, editor } = useConnections();
  const [pagesState, editorState] = [useConnectionState(pages), useConnectionState(editor)];
  const [state, error] = pagesState === "open" ? [editorState, editor.error] : [pagesState, pages.error];
  const [request, setRequest] = useState<Request>();
  const role = useOnce("SELECT session_user").sheet?.lines[0]?.row[0];
  const path = usePath();
  const [page, id] = [path[0] || "query", path[1]];
  const branch = branches.find((one) => one.id === page);
  const watchQuery = (sql: string) => {
    setRequest({ sql });
    go("query");
  };
  return (
    <div class={state === "open" ? "shell" : "shell stale"}>
      <aside>
        <header>
          <img src="icon.svg" alt="" width="26" height="26" />
          <strong>Heddle</strong>
        </header>
        <nav aria-label="Pages">
          <a href={link("query")} aria-current={page === "query" ? "page" : undefined}>
            <Icon name="query" /> Query
          </a>
          <a href={link("statistics")} aria-current={page === "statistics" ? "page" : undefined}>
            <Icon name="statistics" /> Statistics
          </a>
        </nav>
        <Tree path={path} />
        <footer>
          <i class={`dot ${tone(state)}`} title={state} />
          <span>
            <strong>{role}</strong>
            <small>{location.host}</small>
          </span>
          <button type="button" aria-label="Switch theme" title="Switch theme" onClick={onToggleTheme}>
            <Icon name="theme" />
          </button>
          <button type="button" aria-label="Log out" title="Log out" onClick={onLogOut}>
            <Icon name="leave" />
          </button>
        </footer>
      </aside>
      <main>
        {state !== "open" && (
          <div class={`banner ${tone(state)}`} role="alert">
            <strong>{state === "closed" ? "Disconnected." : "Reconnecting…"}</strong>
            <span>What is shown may be out of date. {error && `(${error.message})`}</span>
            {state === "closed" && (
              <button type="button" onClick={onLogOut}>
                Log in again
              </button>
            )}
          </div>
        )}
        <QueryPage shown={page === "query"} request={request} />
        <StatisticsPage shown={page === "statistics"} />
        {branch && id === undefined && <BranchPage key={page} branch={branch} />}
        {branch && id !== undefined && <ThingPage key={link(page, id)} branch={branch} id={id} onWatch={watchQuery} />}
        {!branch && page !== "query" && page !== "statistics" && <Empty title="There is no such page" />}
      </main>
    </div>
  );
}

render(<Console />, document.body);
