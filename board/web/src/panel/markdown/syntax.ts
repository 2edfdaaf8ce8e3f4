/** What fibers add to markdown: wikilinks and maths. */
import { Marked, type MarkedToken, type TokenizerExtension } from "marked";

export type Token =
  | MarkedToken
  | { type: "wikilink"; raw: string; target: string; label?: string }
  | { type: "maths"; raw: string; text: string; isDisplay: boolean };

function extension(level: "block" | "inline", opening: RegExp, whole: RegExp, make: (match: RegExpExecArray) => Token): TokenizerExtension {
  return {
    name: whole.source,
    level,
    start: (source) => opening.exec(source)?.index,
    tokenizer: (source) => {
      const match = whole.exec(source);
      return match ? make(match) : undefined;
    },
  };
}

const maths = (isDisplay: boolean) => ([raw, text = ""]: RegExpExecArray): Token => ({ type: "maths", raw, text, isDisplay });

const marked = new Marked({
  extensions: [
    extension("inline", /\[\[/, /^\[\[([^[\]|\n]+)(?:\|([^[\]\n]*))?\]\]/, ([raw, target = "", label]) => ({ type: "wikilink", raw, target, label })),
    // Prices are not maths: no space just inside the signs, and no digit just after.
    extension("inline", /\$/, /^\$(?![\s$])((?:\\.|[^\\$`\n])+)(?<!\s)\$(?!\d)/, maths(false)),
    extension("inline", /\$\$/, /^\$\$([^$`]+)\$\$/, maths(true)),
    extension("block", /(?!)/y, /^\$\$([^$]+)\$\$ *(?:\n|$)/, maths(true)),
  ],
});

export function lex(text: string): Token[] {
  return marked.lexer(text) as Token[];
}
