import { useState } from "preact/hooks";

import type { Placed } from "../arrange";
import { once } from "../clicks";
import { allows, move } from "../moves";
import { handleOf } from "../selection";
import { Glyph } from "./Icons";

const [FIRST_SHOWN, MORE_SHOWN] = [3, 50];

/** The cards that come after one, a line each. */
export function Stack({ cards, selected }: { cards: readonly Placed[]; selected: ReadonlySet<string> }) {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  return (
    <div class="stack" data-stack>
      {cards.slice(0, limit).map(({ row, pending, column }) => (
        <article key={row.card.key} class="follower" data-follower={row.fiber.slug ?? row.fiber.id} {...handleOf(row, selected.has(row.card.key), !!pending)}>
          <Glyph name={column} />
          <b>{row.fiber.name}</b>
          {allows(row.card.key, { onto: null }) && (
            <button class="quiet" aria-label="Unstack" title="Unstack. Key: B" onClick={once(() => move(row.card.key, { onto: null }))}>
              <Glyph name="close" />
            </button>
          )}
        </article>
      ))}
      {cards.length > limit && <button onClick={() => setLimit(limit + MORE_SHOWN)}>{cards.length - limit} more</button>}
    </div>
  );
}
