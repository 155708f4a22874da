import { autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { PostgreSQL, SQLDialect, sql } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Compartment, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { quoteName } from "./values.ts";

const dialect = SQLDialect.define({
  ...PostgreSQL.spec,
  keywords: `${PostgreSQL.spec.keywords} stream subscribe every rebalance acknowledge colocate`,
});

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--accent-text)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null, tags.typeName], color: "var(--warning)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const blame = StateEffect.define<DecorationSet>();

/** The place of the last error, until the text is changed. */
const blamed = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (marks, change) =>
    change.effects.find((effect) => effect.is(blame))?.value ?? (change.docChanged ? Decoration.none : marks),
  provide: (field) => EditorView.decorations.from(field),
});

/** Text to be run, and where in the editor it began. */
export interface Statement {
  sql: string;
  from: number;
}

export interface Relation {
  schema: string;
  name: string;
  columns: string[];
}

export class Editor {
  readonly #view: EditorView;
  readonly #language = new Compartment();

  constructor(parent: HTMLElement, doc: string, on: { run(): void; watch(): void; change(text: string): void }) {
    const bind = (key: string, action: () => void) => ({
      key,
      run() {
        action();
        return true;
      },
    });
    this.#view = new EditorView({
      parent,
      doc,
      extensions: [
        keymap.of([bind("Mod-Enter", on.run), bind("Shift-Mod-Enter", on.watch), ...defaultKeymap, ...historyKeymap]),
        this.#language.of(sql({ dialect })),
        [lineNumbers(), history(), bracketMatching(), closeBrackets(), autocompletion({ icons: false })],
        [syntaxHighlighting(colours), blamed, placeholder("SELECT …"), EditorView.lineWrapping],
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.updateListener.of((update) => update.docChanged && on.change(update.state.doc.toString())),
      ],
    });
  }

  /** The selection, or else all the text. */
  get statement(): Statement {
    const { state } = this.#view;
    const { from, to, empty } = state.selection.main;
    return empty ? { sql: state.doc.toString(), from: 0 } : { sql: state.sliceDoc(from, to), from };
  }

  /** Replaces the text, in a way that can be undone. */
  replace(text: string): void {
    this.#view.dispatch({
      changes: { from: 0, to: this.#view.state.doc.length, insert: text },
      selection: { anchor: text.length },
    });
  }

  /** Underlines the word at an error's position, which counts characters from 1. With no position it underlines nothing. */
  underline({ sql: text, from: start }: Statement, position?: number): void {
    const { state } = this.#view;
    let marks = Decoration.none;
    if (position && state.sliceDoc(start, start + text.length) === text) {
      const from = start + Math.min([...text].slice(0, position - 1).join("").length, text.trimEnd().length - 1);
      marks = Decoration.set(Decoration.mark({ class: "blamed" }).range(from, Math.max(state.wordAt(from)?.to ?? 0, from + 1)));
    }
    this.#view.dispatch({ effects: blame.of(marks) });
  }

  /** Sets the names that are offered as completions. */
  offer(relations: Relation[]): void {
    const completion = (name: string) => ({ label: name, apply: /^[a-z_][a-z\d_]*$/.test(name) ? name : quoteName(name) });
    const path = (...names: string[]) => names.map((name) => name.replaceAll(".", "\\.")).join(".");
    const schema = Object.fromEntries(
      relations.map(({ schema, name, columns }) => [
        path(schema, name),
        { self: completion(name), children: columns.map(completion) },
      ]),
    );
    this.#view.dispatch({
      effects: this.#language.reconfigure(sql({ dialect, schema, defaultSchema: "public", upperCaseKeywords: true })),
    });
  }

  focus(): void {
    this.#view.focus();
  }

  destroy(): void {
    this.#view.destroy();
  }
}
