/** Filtering and ordering cards within the columns that the daemon gave them. */
import type { Column, Row } from "./api/types";
import { columnOf } from "./resting";
import type { PendingMove, State } from "./store";

export interface Placed {
  row: Row;
  pending: PendingMove | undefined;
}

/** Holds that many cards share, and that would bury the running ones. */
const WAITING_IN_LINE = ["queued", "boot_quarantine"];

/** What needs the user comes first. */
function urgency({ row, pending }: Placed): number {
  if (pending) return 0;
  if (row.runtime?.phase === "attention") return 1;
  if (row.card.reason.is_hold && !WAITING_IN_LINE.includes(row.card.reason.code)) return 2;
  if (row.runtime?.phase === "waiting" || row.runtime?.phase === "limited") return 3;
  return row.card.reason.is_hold ? 5 : 4;
}

function compare(a: Placed, b: Placed): number {
  const newestFirst = (b.row.card.since ?? 0) - (a.row.card.since ?? 0);
  return urgency(a) - urgency(b) || newestFirst || (a.row.card.key < b.row.card.key ? -1 : 1);
}

export function wordsOf(text: string): string[] {
  return text.toLowerCase().split(/\s+/).filter(Boolean);
}

export function matches({ fiber, card, origin }: Row, words: readonly string[]): boolean {
  if (words.length === 0) return true;
  const text = [fiber.name, fiber.outcome, fiber.slug ?? fiber.id, card.agent, fiber.tags, origin].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

export function arrange({ rows, pending }: Pick<State, "rows" | "pending">, filter: string): Map<Column, Placed[]> {
  const words = wordsOf(filter);
  const columns = new Map<Column, Placed[]>();
  for (const [key, row] of rows) {
    if (!matches(row, words)) continue;
    const placed = { row, pending: pending.get(key) };
    const column = placed.pending?.target ?? columnOf(row);
    const cards = columns.get(column) ?? [];
    cards.push(placed);
    columns.set(column, cards);
  }
  for (const cards of columns.values()) cards.sort(compare);
  return columns;
}
