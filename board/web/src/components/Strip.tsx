import { open } from "../address";
import type { Placed } from "../arrange";
import { move, openMoves } from "../store";
import { Glyph } from "./Icons";
import "../styles/strip.css";

const MOST_SHOWN = 12;

/** Above the desk: the pinned roles, and the way to what is resting. */
export function Strip({ pinned = [], resting = [] }: Partial<Record<"pinned" | "resting", readonly Placed[]>>) {
  if (pinned.length + resting.length === 0) return null;
  return (
    <section class="strip" aria-label="Pinned and resting" data-strip>
      {pinned.slice(0, MOST_SHOWN).map(({ row: { card, fiber, origin }, pending }) => (
        <article
          key={card.key}
          class="chip"
          tabIndex={0}
          aria-label={fiber.name}
          aria-busy={pending !== undefined}
          data-key={card.key}
          onClick={({ target }) => target instanceof Element && !target.closest("button") && open({ origin, fiber: card.address })}
        >
          <Glyph name="pinned" />
          <b>{fiber.name}</b>
          {/* The first click of a double click slides the next role's button under the pointer. */}
          <button disabled={!openMoves(card.key).includes("inFlight")} onClick={({ detail }) => detail < 2 && void move(card.key, "inFlight")}>
            Run
          </button>
        </article>
      ))}
      {pinned.length > MOST_SHOWN && <a href="#roles">{pinned.length - MOST_SHOWN} more</a>}
      {resting.length > 0 && (
        <a href="#resting">
          <Glyph name="resting" />
          {resting.length} resting
        </a>
      )}
    </section>
  );
}
