/** Choosing several cards, for one move to take them all. */
import { open } from "./address";
import type { Row } from "./api/types";
import type { Placed } from "./arrange";
import { current, notify, update } from "./store";

const MOST_SELECTED = 200;

export function select(keys: Iterable<string>) {
  const selected = new Set(keys);
  if (selected.size > MOST_SELECTED) notify(true, "That is too many cards", `Select up to ${MOST_SELECTED} at a time; a filter narrows the column.`);
  else if (selected.size + current().selected.size > 0) update({ selected });
}

/** Unselects the cards that have left these, and the stacks under them. */
export function selectOnlyAmong(cards: readonly Placed[]) {
  const shown = new Set(cards.flatMap((card) => [card, ...(card.stack ?? [])]).map(({ row }) => row.card.key));
  const kept = [...current().selected].filter((key) => shown.has(key));
  if (kept.length < current().selected.size) select(kept);
}

export function toggle(key: string) {
  const keys = new Set(current().selected);
  if (!keys.delete(key)) keys.add(key);
  select(keys);
}

/** The cards that a key or a command is for: the selection, or else the one that has the focus. */
export function subjects(focused: string | undefined): string[] {
  const { selected } = current();
  return selected.size > 0 ? [...selected] : focused ? [focused] : [];
}

/** From the card that was selected last, if that is in the same column. */
function extendTo(key: string, card: Element) {
  const { selected } = current();
  const keys = [...(card.closest("[data-column]")?.querySelectorAll<HTMLElement>("[data-key]") ?? [])].map(({ dataset }) => dataset.key ?? "");
  const [from, to] = [keys.indexOf([...selected].at(-1) ?? key), keys.indexOf(key)];
  select([...selected, ...(from < 0 ? [] : keys.slice(Math.min(from, to), Math.max(from, to) + 1)), key]);
}

/** The attributes of anything that stands for a card, and can be focused, dragged, selected and opened. */
export function handleOf({ card, fiber, origin }: Row, isSelected: boolean, isBusy: boolean, otherwise?: () => void) {
  const onClick = ({ target, currentTarget, shiftKey, ctrlKey, metaKey, isTrusted }: MouseEvent) => {
    if (!(target instanceof Element) || target.closest("button, a, pre, .more")) return;
    if (shiftKey) extendTo(card.key, currentTarget as Element);
    else if (ctrlKey || metaKey || (isTrusted && current().selected.size > 0)) toggle(card.key);
    else if (card.address) open({ origin, fiber: card.address });
    else otherwise?.();
  };
  const label = isSelected ? `${fiber.name}, selected` : fiber.name;
  return { tabIndex: 0, "aria-label": label, "aria-busy": isBusy, "data-key": card.key, "data-selected": isSelected || undefined, onClick };
}
