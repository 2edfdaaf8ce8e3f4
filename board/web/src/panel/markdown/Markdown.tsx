/** Markdown as elements, built from its tokens. No text is ever parsed as HTML: tags in it show as they were typed. */
import { decodeHTMLStrict } from "entities/decode";
import { type ComponentChildren, createContext, h } from "preact";
import { memo } from "preact/compat";
import { useContext, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";

import { decode, hashOf } from "../../address";
import { url } from "../../api/get";
import type { Schemas } from "../../api/types";
import { useLoaded } from "../../loaded";
import { type Token, lex } from "./syntax";
import "./prose.css";

/** Past this, laying it out would hold the page up. */
const LONGEST = 200_000;

/** The fiber that the text is in, which its links start from. */
export const Place = createContext<{ origin: string; fiber?: string; dir: string; links?: Schemas["Relatives"]["links"] } | undefined>(undefined);

/** A heading and a link's fragment match if they have the same letters and digits. */
export function slugOf(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

export const Markdown = memo(({ text }: { text: string }) => {
  const [error] = useErrorBoundary() as [unknown, unknown];
  return <div class="prose">{error || text.length > LONGEST ? <p class="verbatim">{text}</p> : <Laid text={text} />}</div>;
});

function Laid({ text }: { text: string }) {
  return <>{all(lex(text))}</>;
}

function all(tokens: readonly object[]): ComponentChildren {
  return (tokens as Token[]).map(one);
}

function one(token: Token): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? all(token.tokens) : decodeHTMLStrict(token.raw);
    case "escape":
      return token.text;
    case "html":
      if (/^<br ?\/?>$/i.test(token.raw)) return <br />;
      if (/^<!--(?:(?!-->)[^])*-->\s*$/.test(token.raw)) return null;
      return token.block ? <p class="verbatim">{token.raw.trim()}</p> : token.raw;
    case "heading":
      // The panel's own title is of the second level.
      return h(token.depth < 3 ? "h3" : "h4", { "data-depth": token.depth }, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "hr":
    case "br":
      return h(token.type, null);
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li class={token.task ? "task" : undefined}>{all(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label="Done" />;
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return token.lang === "math" ? <Maths text={token.text} isDisplay /> : <Code text={token.text} language={token.lang?.split(" ")[0]} />;
    case "maths":
      return <Maths text={token.text} isDisplay={token.isDisplay} />;
    case "table": {
      const cells = (tag: "th" | "td", row: typeof token.header) => row.map((cell) => h(tag, { "data-align": cell.align }, all(cell.tokens)));
      return (
        <table tabIndex={0}>
          <thead>
            <tr>{cells("th", token.header)}</tr>
          </thead>
          <tbody>{token.rows.map((row) => h("tr", null, cells("td", row)))}</tbody>
        </table>
      );
    }
    case "link":
      return <Link href={decodeHTMLStrict(token.href)}>{all(token.tokens)}</Link>;
    case "image":
      return <Picture href={decodeHTMLStrict(token.href)} text={token.text} />;
    case "wikilink":
      return <Wikilink target={token.target} label={token.label} />;
  }
}

/** The file that a link with no scheme and no host names. */
function useFile(href: string): string | undefined {
  const place = useContext(Place);
  if (!place || /^(#|$)/.test(href)) return undefined;
  try {
    const file = new URL(href, `file://${place.dir.split("/").map(encodeURIComponent).join("/")}/`);
    return file.protocol === "file:" && !file.host && !URL.canParse(href)
      ? url("/file", { origin: place.origin, path: decodeURIComponent(file.pathname) }) + file.hash
      : undefined;
  } catch {
    return undefined;
  }
}

/** The daemon lists a target without its fragment, its first step up, and its outer slashes. */
function useFiber(written: string) {
  const place = useContext(Place);
  const target = written.replace(/#.*/, "").trim().replace(/^(\.\/)?(\.\.\/)?/, "").replace(/^\/+|\/+$/g, "");
  const fiber = place?.links && Object.hasOwn(place.links, target) ? place.links[target] : undefined;
  const section = decode(/#(.*)/.exec(written)?.[1] ?? "");
  const reached = fiber ?? (!target && section && place?.fiber ? { name: section, address: place.fiber } : undefined);
  return reached && place && { name: reached.name, href: hashOf({ origin: place.origin, fiber: reached.address, section }) };
}

function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const [fiber, file] = [useFiber(href), useFile(href)];
  if (fiber) return <a href={fiber.href}>{children}</a>;
  const safe = /^(https?:\/\/|mailto:)/i.test(href) ? href : file;
  if (!safe) return <>{children}</>;
  return (
    <a href={safe} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function Wikilink({ target, label }: { target: string; label: string | undefined }) {
  const fiber = useFiber(target);
  return fiber ? <a href={fiber.href}>{label || fiber.name}</a> : <span class="unlinked">{label || target}</span>;
}

/** An image from elsewhere is a link to it, so that opening a card tells nobody. */
function Picture({ href, text }: { href: string; text: string }) {
  const file = useFile(href);
  return file ? <img src={file} alt={text} loading="lazy" /> : <Link href={href}>{text || href}</Link>;
}

function Code({ text, language }: { text: string; language: string | undefined }) {
  const loaded = useLoaded(() => import("./highlight"), !!language);
  return (
    <pre tabIndex={0}>
      <code>{language && loaded && !(loaded instanceof Error) ? loaded.highlight(text, language) : text}</code>
    </pre>
  );
}

function Maths({ text, isDisplay }: { text: string; isDisplay: boolean }) {
  const loaded = useLoaded(() => import("./maths"));
  const element = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (!element.current) return;
    element.current.textContent = text;
    if (loaded && !(loaded instanceof Error)) loaded.typeset(text, element.current, isDisplay);
  }, [loaded, text, isDisplay]);
  return <span ref={element} class={isDisplay ? "maths display" : "maths"} />;
}
