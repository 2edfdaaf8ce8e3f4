import { hashOf } from "../address";
import type { Placed } from "../arrange";
import { once } from "../clicks";
import { cyclesIn } from "../cycles";
import { localDay } from "../days";
import { allows, move } from "../moves";
import { handleOf } from "../selection";
import { Glyph } from "./Icons";

const [MOST_PINNED, MOST_CYCLES] = [12, 4];

/** Above the desk: the pinned roles, and the cycles that have yet to end. */
export function Strip({ pinned = [], cycles = [], selected }: Partial<Record<"pinned" | "cycles", readonly Placed[]>> & { selected: ReadonlySet<string> }) {
  const coming = cyclesIn(cycles.map(({ row }) => row)).slice(0, MOST_CYCLES);
  if (pinned.length + coming.length === 0) return null;
  return (
    <section class="strip" aria-label="Cycles and pinned roles" data-strip>
      {coming.map(({ row: { card, fiber, origin }, start, dates, firstFreeDay }) => (
        <a key={card.key} class="chip" href={hashOf({ origin, fiber: card.address })} data-cycle={start && start > localDay() ? "coming" : "current"} data-day={firstFreeDay}>
          <Glyph name="cycles" />
          <b>{fiber.name}</b>
          <span>{dates}</span>
        </a>
      ))}
      {pinned.slice(0, MOST_PINNED).map(({ row, pending, stack }) => (
        <article key={row.card.key} class="chip" {...handleOf(row, selected.has(row.card.key), !!pending)}>
          <Glyph name="pinned" />
          <b>{row.fiber.name}</b>
          {stack && <a href="#roles">{stack.length} stacked</a>}
          <button disabled={!allows(row.card.key, "inFlight")} onClick={once(() => move(row.card.key, "inFlight"))}>
            Run
          </button>
        </article>
      ))}
      {pinned.length > MOST_PINNED && <a href="#roles">{pinned.length - MOST_PINNED} more</a>}
    </section>
  );
}
