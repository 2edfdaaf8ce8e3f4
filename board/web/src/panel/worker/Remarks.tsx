import type { ComponentChildren } from "preact";

import type { Schemas } from "../../api/types";
import { Glyph } from "../../components/Icons";
import { Log } from "../../components/Log";
import { Markdown } from "../markdown/Markdown";

export type Remark = Schemas["Remark"];

const LONGEST_UNFOLDED = 600;

export function Remarks({ remarks, children }: { remarks: readonly Remark[]; children?: ComponentChildren }) {
  return (
    <Log label="Conversation" kind="scroll remarks">
      {children}
      {remarks.map((remark, index) => (
        <div key={index} data-remark={remark.kind}>
          <Said remark={remark} />
        </div>
      ))}
    </Log>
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
