import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { type Opened, hashOf } from "../address";
import type { Row, Schemas } from "../api/types";
import { Empty } from "../components/Empty";
import { Glyph, type GlyphName } from "../components/Icons";
import { Prose } from "../components/Text";
import { Why } from "../components/Why";
import { willMerge } from "../worktrees";
import { CardRules } from "./CardRules";
import { readDraft } from "./drafts";
import { Editor } from "./Editor";
import { Markdown, Place, slugOf } from "./markdown/Markdown";
import { Section } from "./parts";
import { Properties } from "./Properties";

interface Props {
  opened: Opened;
  row: Row | undefined;
  text: Schemas["FiberText"];
  relatives: Schemas["Relatives"] | undefined;
}

export function Overview({ opened, row, text, relatives }: Props) {
  // Not by its address, which changes when a fiber gains a ULID.
  const draftKey = `draft:${opened.origin}:${text.dir}:${text.id}`;
  const [isEditing, setEditing] = useState(() => readDraft(draftKey) !== null);
  // A fiber that is no card has no row to announce a change, so what was saved is shown directly.
  const [wording, setWording] = useState(text.wording);
  useEffect(() => setWording(text.wording), [text]);
  const place = useMemo(() => ({ origin: opened.origin, fiber: opened.fiber, dir: text.dir, links: relatives?.links }), [opened.origin, opened.fiber, text.dir, relatives]);
  const page = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const headings = opened.section ? [...(page.current?.querySelectorAll(".prose [data-depth]") ?? [])] : [];
    headings.find(({ textContent }) => slugOf(textContent) === slugOf(opened.section ?? ""))?.scrollIntoView();
  }, [opened]);
  if (isEditing) {
    const onDone = (saved = wording) => {
      setWording(saved);
      setEditing(false);
    };
    return <Editor opened={opened} draftKey={draftKey} wording={wording} onDone={onDone} />;
  }

  const { outcome, body } = wording;
  return (
    <div class="scroll overview" ref={page}>
      <div>
        <Place.Provider value={place}>
          {row && <Need opened={opened} row={row} />}
          {outcome && (
            <div class="outcome">
              <Markdown text={outcome} />
            </div>
          )}
          {body ? <Markdown text={body} /> : <Empty text="It has no body yet. A worker reads the body as its brief." />}
        </Place.Provider>
      </div>
      <div class="side">
        <div>
          <Properties opened={opened} row={row} wording={wording} />
          <button onClick={() => setEditing(true)}>Edit</button>
        </div>
        {row && row.card.moves.length > 0 && <CardRules row={row} />}
        <Related title="Inside" origin={opened.origin} fibers={relatives?.children} />
        <Related title="Linked from" origin={opened.origin} fibers={relatives?.backlinks} />
      </div>
    </div>
  );
}

function Need({ opened, row }: { opened: Opened; row: Row }) {
  const { runtime, card } = row;
  const note = (isAmiss: boolean, text: string, tab: string, link: string) => (
    <p class={isAmiss ? "why held" : "why"}>
      <Glyph name={isAmiss ? "held" : "branch"} />
      <span>
        <Prose text={text} />
      </span>
      <a href={hashOf({ ...opened, tab })}>{link}</a>
    </p>
  );
  if (runtime?.phase === "attention") return note(true, `Needs you: ${runtime.phase_reason ?? "it is waiting"}`, runtime.tmux_session ? "terminal" : "conversation", "Answer");
  if (card.reason.code === "closed" && card.column === "awaitingReview" && willMerge(row)) {
    return note(false, `Its work is on \`${card.worktree?.branch ?? ""}\`, and not yet in \`${card.worktree?.target ?? ""}\`.`, "review", "See the changes");
  }
  return <Why row={row} />;
}

const STATUS_GLYPHS: Record<string, GlyphName | undefined> = { open: "drafts", active: "inFlight", closed: "tempered" };

function Related({ title, origin, fibers }: { title: string; origin: string; fibers: Schemas["Relative"][] | undefined }) {
  if (!fibers?.length) return null;
  return (
    <Section title={title}>
      <ul class="list">
        {fibers.map(({ address, name, status }) => (
          <li key={address}>
            <a href={hashOf({ origin, fiber: address })} title={status ?? undefined}>
              <Glyph name={STATUS_GLYPHS[status ?? ""] ?? "note"} />
              {name}
            </a>
          </li>
        ))}
      </ul>
    </Section>
  );
}
