import { useSize } from "./browser.ts";
import { useLive } from "./queries.ts";
import type { Sheet } from "./sheet.ts";
import { count, quantity, text } from "./values.ts";
import { Answered, Empty } from "./widgets.tsx";

const box = { width: 176, height: 98 };
const gap = { across: 32, down: 18 };
/** A wide picture shrinks as far as this, and then scrolls. */
const minScale = 0.75;
const marginPixels = 48;

interface Operator {
  node: string;
  inputs: string[];
  root: boolean;
  kind: string;
  detail: string;
  queries: number;
  rate: number;
  stateBytes: number;
}

interface Placed extends Operator {
  x: number;
  y: number;
}

/** Draws the operators of the query that a condition on heddle.operators picks. Rows flow from left to right. */
export function Operators({ where }: { where: string }) {
  const answer = useLive(
    `SELECT node, inputs, root, kind, detail, queries, rows_per_second, state_bytes FROM heddle.operators WHERE ${where}`,
  );
  return (
    <Answered answer={answer}>
      {(sheet) =>
        sheet.lines.length > 0 ? (
          <Picture placed={layOut(read(sheet))} />
        ) : (
          <Empty title="No operators">This server is not keeping the query, or your role may not see it.</Empty>
        )
      }
    </Answered>
  );
}

function read(sheet: Sheet): Operator[] {
  return sheet.lines.map(({ row: [node, inputs, root, kind, detail, queries, rate, stateBytes] }) => ({
    node: text(node),
    inputs: Array.isArray(inputs) ? inputs.map(text) : [],
    root: root === true,
    kind: text(kind),
    detail: text(detail ?? ""),
    queries: Number(queries),
    rate: Number(rate),
    stateBytes: Number(stateBytes),
  }));
}

/** Puts each operator one column after its deepest input, and level with its inputs where there is room. */
function layOut(operators: Operator[]): Placed[] {
  const byNode = new Map(operators.map((operator) => [operator.node, operator]));
  const placed = new Map<string, Placed>();
  const nextFree = new Map<number, number>();
  const place = (operator: Operator): Placed => {
    const done = placed.get(operator.node);
    if (done) return done;
    const inputs = operator.inputs.flatMap((node) => byNode.get(node) ?? []).map(place);
    const x = Math.max(0, ...inputs.map((input) => input.x + box.width + gap.across));
    const level = inputs.reduce((sum, input) => sum + input.y / inputs.length, 0);
    const y = Math.max(level, nextFree.get(x) ?? 0);
    nextFree.set(x, y + box.height + gap.down);
    placed.set(operator.node, { ...operator, x, y });
    return place(operator);
  };
  for (const operator of [...operators.filter(({ root }) => root), ...operators]) place(operator);
  return [...placed.values()];
}

function Picture({ placed }: { placed: Placed[] }) {
  const room = useSize<HTMLElement>();
  const width = Math.max(...placed.map(({ x }) => x)) + box.width;
  const height = Math.max(...placed.map(({ y }) => y)) + box.height;
  const edge = (from: Placed, to: Placed) => {
    const [left, right, middle] = [from.x + box.width, to.x, box.height / 2];
    const bend = right - gap.across / 2;
    return (
      <path
        key={`${from.node} ${to.node}`}
        class={from.rate > 0 ? "flowing" : undefined}
        stroke-width={1.5 + Math.log10(1 + from.rate) / 2}
        d={`M${left} ${from.y + middle}H${right - gap.across}C${bend} ${from.y + middle} ${bend} ${to.y + middle} ${right} ${to.y + middle}`}
      />
    );
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section ref={room.ref} class="operators" aria-label="Operators" tabIndex={0}>
      <div
        style={{
          width: `${width}px`,
          height: `${height}px`,
          zoom: Math.max(minScale, Math.min(1, (room.width - marginPixels) / width)),
        }}
      >
        <svg width={width} height={height} aria-hidden="true">
          {placed.flatMap((to) => placed.filter((from) => to.inputs.includes(from.node)).map((from) => edge(from, to)))}
        </svg>
        {placed.map((operator) => (
          <article
            key={operator.node}
            class={operator.queries > 1 ? "shared" : undefined}
            style={{ left: `${operator.x}px`, top: `${operator.y}px`, width: `${box.width}px`, height: `${box.height}px` }}
          >
            <header>
              <strong>{operator.kind}</strong>
              {operator.queries > 1 && <span>shared by {count(operator.queries)}</span>}
            </header>
            <code title={operator.detail}>{operator.detail}</code>
            <footer>
              <span>{quantity(operator.rate)} rows/s</span>
              <span>{operator.stateBytes > 0 ? quantity(operator.stateBytes, "bytes") : "no state"}</span>
            </footer>
          </article>
        ))}
      </div>
    </section>
  );
}
