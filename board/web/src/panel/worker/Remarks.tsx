import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { Glyph } from "../../components/Icons";
import type { Schemas } from "../api";
import { Markdown } from "../markdown/Markdown";

export type Remark = Schemas["Remark"];

const NEAR_END_PX = 60;
const LONGEST_UNFOLDED = 600;

/** A conversation that stays at its end as it grows, unless the reader has scrolled away. */
export function Remarks({ remarks, children }: { remarks: readonly Remark[]; children?: ComponentChildren }) {
  const element = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) element.current?.scrollTo(0, element.current.scrollHeight);
  });
  return (
    <div
      ref={element}
      class="scroll remarks"
      role="log"
      aria-label="Conversation"
      tabIndex={0}
      onScroll={({ currentTarget: box }) => (isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX)}
    >
      {children}
      {remarks.map((remark, index) => (
        <div key={index} data-remark={remark.kind}>
          <Said remark={remark} />
        </div>
      ))}
    </div>
  );
}

function Said({ remark }: { remark: Remark }) {
  if (remark.kind === "agent") return <Markdown text={remark.text} />;
  if (remark.kind === "user" && remark.text.length <= LONGEST_UNFOLDED) return <p class="verbatim">{remark.text}</p>;
  const [label, text] = remark.kind === "tool" ? [remark.name, remark.input] : [remark.kind === "user" ? "Prompt" : "Thought", remark.text];
  return (
    <details>
      <summary>
        <Glyph name="more" />
        <b>{label}</b>
        <span>{text.slice(0, 200)}</span>
        {remark.kind === "tool" && remark.failed && <em>Failed</em>}
      </summary>
      <p class="verbatim">{text}</p>
      {remark.kind === "tool" && remark.output && <p class="verbatim">{remark.output}</p>}
    </details>
  );
}
