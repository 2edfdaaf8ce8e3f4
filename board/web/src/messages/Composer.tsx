import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { Outcome } from "../api/post";
import { Failure } from "../components/Failure";
import "./letters.css";

interface Draft {
  text: string;
  /** Kept until the text changes, so that sending again after a lost answer sends nothing twice. */
  id: string;
}

/** What is being written, which outlasts a look at another tab or card. */
const unsent = new Map<string, Draft>();

interface Props {
  /** Names the draft. Give the same as its `key`. */
  to: string;
  label: string;
  placeholder: string;
  send: (text: string, id: string) => Promise<Outcome>;
  children?: ComponentChildren;
}

export function Composer({ to, label, placeholder, send, children }: Props) {
  const [draft, setDraft] = useState(unsent.get(to) ?? { text: "", id: "" });
  const [failure, setFailure] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const write = (text: string) => {
    const next = { text, id: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    unsent.set(to, next);
    setDraft(next);
  };
  const submit = async (event: Event) => {
    event.preventDefault();
    if (isBusy || !draft.text.trim()) return;
    setBusy(true);
    const outcome = await send(draft.text, draft.id);
    setBusy(false);
    setFailure(outcome.ok ? undefined : outcome.reason);
    if (outcome.ok) write("");
  };
  return (
    <form class="reply" onSubmit={(event) => void submit(event)}>
      <Failure text={failure} />
      {children}
      <textarea
        aria-label={label}
        placeholder={placeholder}
        rows={1}
        value={draft.text}
        readOnly={isBusy}
        onInput={(event) => write(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && void submit(event)}
      />
      <button class="primary" disabled={isBusy || !draft.text.trim()}>
        Send
      </button>
    </form>
  );
}
