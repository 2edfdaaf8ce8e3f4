/** Every host's agenda, as steps to list and as a graph to draw. */
import type { Answers, useCards } from "../api/fleet";
import type { Schemas } from "../api/types";
import type { GlyphName } from "../components/Icons";
import { COLUMNS } from "../vocabulary";
import type { Link } from "./layout";

type CardOf = ReturnType<typeof useCards>;
type Prerequisite = Schemas["PrerequisiteRow"];

export type Step = Schemas["AgendaItem"] & {
  key: string;
  origin: string;
  address: string;
  /** Its turn on its own host, from 1. */
  place?: number;
};

export interface Node {
  key: string;
  origin: string;
  /** The path id. */
  fiber: string;
  name: string;
  /** Absent if there is nothing to open. */
  address?: string;
  state: string;
  look: "running" | "waiting" | "held" | "done";
  mark: GlyphName | number;
}

export type Edge = Link & { state: "met" | "unmet" | "broken" };

export function stepsOf({ heard }: Answers<Schemas["Agenda"]>, cardOf: CardOf): Step[] {
  return heard.flatMap(([origin, { tasks }]) => {
    let places = 0;
    return tasks.map((task) => ({
      ...task,
      key: `${origin} ${task.id}`,
      origin,
      address: cardOf(origin, task.id)?.card.address || task.fiber,
      place: task.stage === "in_line" || task.stage === "starting" ? ++places : undefined,
    }));
  });
}

const STAGES = {
  running: { state: "Running", look: "running", mark: "inFlight" },
  starting: { state: "Starting", look: "running", mark: "inFlight" },
  in_line: { state: "In line", look: "waiting", mark: "scheduled" },
  scheduled: { state: "Scheduled", look: "waiting", mark: "scheduled" },
  held: { state: "Held", look: "held", mark: "held" },
} as const;

/** How a prerequisite that is on no agenda stands. */
function standing({ progress, is_met }: Prerequisite, column: keyof typeof COLUMNS | undefined): Pick<Node, "state" | "look" | "mark"> {
  if (progress === "missing") return { state: "Missing", look: "held", mark: "away" };
  if (progress === "discarded") return { state: "Discarded", look: "held", mark: "composted" };
  if (progress === "accepted") return { state: "Accepted", look: "done", mark: "tempered" };
  if (progress === "closed") return { state: "Awaits review", look: is_met ? "done" : "waiting", mark: "awaitingReview" };
  return { state: column === "drafts" ? "A draft, not started" : column ? COLUMNS[column].title : "Open", look: "waiting", mark: "drafts" };
}

/** The steps that wait or are waited for, in their order, until there are `most` nodes. */
export function graphOf(steps: readonly Step[], cardOf: CardOf, most: number): { nodes: Node[]; edges: Edge[]; isWhole: boolean } {
  const planned = new Map(steps.map((step) => [step.key, step]));
  const nodeOf = (step: Step): Node => ({ ...step, ...STAGES[step.stage], mark: step.place ?? STAGES[step.stage].mark });
  const [nodes, edges] = [new Map<string, Node>(), new Map<string, Edge>()];
  const waiting = steps.filter(({ prerequisites }) => prerequisites.length > 0);
  let isWhole = true;
  for (const step of waiting) {
    for (const before of step.prerequisites) {
      const origin = before.host ?? step.origin;
      const key = `${origin} ${before.id ?? before.name}`;
      if (nodes.size + new Set([key, step.key].filter((each) => !nodes.has(each))).size > most) {
        isWhole = false;
        continue;
      }
      const [own, row] = [planned.get(key), cardOf(origin, before.id ?? before.name)];
      const address = before.progress === "missing" ? undefined : row?.card.address || before.name;
      nodes.set(key, own ? nodeOf(own) : { key, origin, address, fiber: row?.fiber.slug ?? before.name, name: row?.fiber.name ?? before.name, ...standing(before, row?.card.column) });
      nodes.set(step.key, nodeOf(step));
      const isBroken = ["missing", "discarded", "circular"].includes(before.progress);
      edges.set(`${key} ${step.key}`, { from: key, to: step.key, state: before.is_met ? "met" : isBroken ? "broken" : "unmet" });
    }
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()], isWhole };
}
