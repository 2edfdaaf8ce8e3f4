/** What would start on each host, in order, what holds the rest, and the chains between them. */
import { useMemo } from "preact/hooks";

import { hashOf } from "../address";
import { useCards, useFleet, useMovement } from "../api/fleet";
import type { Schemas } from "../api/types";
import { Glyph } from "../components/Icons";
import { Lesson, Silent } from "../components/Report";
import { Prose, RelativeTime } from "../components/Text";
import { useStore } from "../store";
import { Few } from "./Few";
import { Graph, Mark } from "./Graph";
import { type Step, graphOf, stepsOf } from "./steps";
import "./plan.css";

const MOST_DRAWN = 150;
/** A priority can change with no card moving. */
const EVERY_MS = 5_000;
const CHAIN = "shuttle install api --project-dir . --after schema";

interface List {
  title: string;
  glyph: "inFlight" | "plan" | "held" | "scheduled";
  stages: readonly Step["stage"][];
  /** Without it, an empty list is left out. */
  empty?: string;
}

const COLUMNS: readonly (readonly List[])[] = [
  [
    { title: "Running", glyph: "inFlight", stages: ["running"], empty: "No worker is running." },
    { title: "Scheduled", glyph: "scheduled", stages: ["scheduled"] },
  ],
  [{ title: "In line", glyph: "plan", stages: ["starting", "in_line"], empty: "Nothing waits for its turn." }],
  [{ title: "Held", glyph: "held", stages: ["held"], empty: "Nothing needs mending." }],
];

function Line({ step, hasPeers }: { step: Step; hasPeers: boolean }) {
  const { origin, address, fiber, name, place, priority, reason, reason_code, until } = step;
  return (
    <a class="entry" href={hashOf({ origin, fiber: address })} data-step={fiber} data-reason={reason_code}>
      {place !== undefined && <Mark mark={place} />}
      <b>{name}</b>
      <small>
        {priority !== 0 && <span>Priority {priority}</span>}
        {hasPeers && <span>{origin}</span>}
        {typeof until === "number" && <RelativeTime at={until} isDue />}
      </small>
      {reason_code !== "running" && (
        <p>
          <Prose text={reason} />
        </p>
      )}
    </a>
  );
}

function Steps({ list: { title, glyph, stages, empty }, all, hasPeers }: { list: List; all: readonly Step[]; hasPeers: boolean }) {
  // Each host starts its own, so their first places stand together.
  const steps = all.filter(({ stage }) => stages.includes(stage)).sort((a, b) => (a.place ?? 0) - (b.place ?? 0));
  if (steps.length === 0 && !empty) return null;
  return (
    <section aria-label={title}>
      <h3>
        <Glyph name={glyph} />
        {title} <span>{steps.length}</span>
      </h3>
      <Few items={steps} noun="task">
        {(shown) => <div class="box">{shown.length > 0 ? shown.map((step) => <Line key={step.key} step={step} hasPeers={hasPeers} />) : <p class="none">{empty}</p>}</div>}
      </Few>
    </section>
  );
}

export default function Plan() {
  const { rows } = useStore();
  const cardOf = useCards(rows);
  const answers = useFleet<Schemas["Agenda"]>("/plan", {}, useMovement(rows), EVERY_MS);
  const steps = useMemo(() => stepsOf(answers, cardOf), [answers, cardOf]);
  const { nodes, edges, isWhole } = useMemo(() => graphOf(steps, cardOf, MOST_DRAWN), [steps]);
  const { hasPeers } = answers;
  return (
    <div class="page report plan" aria-busy={!answers.isKnown}>
      <div class="period">
        <h2>Plan</h2>
        <p>
          <a href="#settings:limits">Caps, hours and budget</a>
        </p>
      </div>
      <Silent answers={answers} lack="Tasks" />
      {answers.isKnown && answers.heard.length > 0 && steps.length === 0 && (
        <Lesson glyph="plan" title="Nothing is armed" command={CHAIN}>
          Tasks that you start are listed here in the order in which they will run, with whatever holds them. One that waits for another is drawn as a chain:
        </Lesson>
      )}
      {nodes.length > 0 && <Graph nodes={nodes} edges={edges} hasPeers={hasPeers} />}
      {!isWhole && <p class="aside">The first {MOST_DRAWN} tasks are drawn. The lists have them all.</p>}
      {steps.length > 0 && nodes.length === 0 && (
        <p class="aside">
          No task waits for another. After <code>{CHAIN}</code>, their chain is drawn here.
        </p>
      )}
      {steps.length > 0 && (
        <div class="stages">
          {COLUMNS.map((lists, index) => (
            <div key={index}>
              {lists.map((list) => (
                <Steps key={list.title} list={list} all={steps} hasPeers={hasPeers} />
              ))}
            </div>
          ))}
        </div>
      )}
    </div>
  );
}
