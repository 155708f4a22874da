import { connect, HeddleError } from "@heddledb/client";
import { useCallback, useEffect, useState } from "preact/hooks";
import type { Connections } from "./queries.ts";
import { Failure } from "./widgets.tsx";

const wrongPassword = "28P01";

interface Credentials {
  user?: string;
  password?: string;
}

async function connectBoth(credentials: Credentials): Promise<Connections> {
  const options = { url: new URL(".", location.href).href.replace(/\/$/, ""), ...credentials };
  const pages = await connect(options);
  try {
    return { pages, editor: await connect(options) };
  } catch (error) {
    pages.close();
    throw error;
  }
}

/** Asks for a role and its password. If eager, it first tries with none, which will do on a server that has no passwords. */
export function Login({ eager, onConnect }: { eager: boolean; onConnect(connections: Connections): void }) {
  const [state, setState] = useState<"probing" | "asking" | "trying" | Error>(eager ? "probing" : "asking");
  const attempt = useCallback(
    (credentials: Credentials) =>
      connectBoth(credentials).then(onConnect, (error: Error) => {
        const expected = credentials.user === undefined && error instanceof HeddleError && error.code === wrongPassword;
        setState(expected ? "asking" : error);
      }),
    [onConnect],
  );
  useEffect(() => {
    if (eager) attempt({});
  }, [eager, attempt]);

  if (state === "probing") return <div class="empty patient">Connecting…</div>;
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    setState("trying");
    attempt({ user: String(form.get("user")), password: String(form.get("password")) });
  };
  return (
    <main class="login">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Log in to Heddle</h1>
        <p>{location.host}</p>
        <label>
          Role
          <input name="user" autocomplete="username" autocapitalize="off" required ref={focus} />
        </label>
        <label>
          Password
          <input name="password" type="password" autocomplete="current-password" />
        </label>
        {state instanceof Error && <Failure error={state} />}
        {!isSecureContext && <p class="warning">This connection is not encrypted, so the password can be read on the way.</p>}
        <button type="submit" class="primary" disabled={state === "trying"}>
          Log in
        </button>
      </form>
    </main>
  );
}

function focus(input: HTMLInputElement | null): void {
  input?.focus();
}
