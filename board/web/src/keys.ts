/** The keyboard: a key for every move, acting on the card that has the focus. */
import { isDialogShown, move, openMoves, showDialog } from "./store";
import { MOVES, TARGETS } from "./vocabulary";

const STEPS: Record<string, readonly [across: number, down: number] | undefined> = {
  ArrowDown: [0, 1],
  ArrowUp: [0, -1],
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  j: [0, 1],
  k: [0, -1],
  h: [-1, 0],
  l: [1, 0],
};

export function watchKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.altKey || !(event.target instanceof Element) || event.target.closest("dialog") || isDialogShown()) return;
    const isChord = event.ctrlKey || event.metaKey;
    if (isChord && event.key === "k") {
      event.preventDefault();
      showDialog("palette");
    }
    if (isChord || event.target.closest("input, textarea, select")) return;
    if (handle(event, event.target.closest("[data-key]"))) event.preventDefault();
  });
}

function handle(event: KeyboardEvent, card: HTMLElement | null): boolean {
  const step = STEPS[event.key];
  const target = TARGETS.find((target) => MOVES[target].key === event.key);
  if (step && document.querySelector("[data-column]")) neighbour(card, ...step)?.focus();
  else if (event.key === "/") document.querySelector<HTMLElement>("[data-filter]")?.focus();
  else if (event.key === "c") showDialog("capture");
  else if (event.key === "?") document.querySelector<HTMLDialogElement>("[data-help]")?.showModal();
  else if (card && event.key === "Enter" && event.target === card) card.click();
  // A key held down must not work its way through a whole column.
  else if (card && target && !event.repeat && openMoves(card.dataset.key ?? "").includes(target)) {
    keepFocusNear(card);
    void move(card.dataset.key ?? "", target);
  } else return false;
  return true;
}

/** The card is about to leave its column, and would take the focus with it. */
export function keepFocusNear(card: HTMLElement) {
  const next = neighbour(card, 0, 1) ?? neighbour(card, 0, -1) ?? card.closest<HTMLElement>("[data-column]");
  next?.focus({ preventScroll: true });
}

function neighbour(card: HTMLElement | null, across: number, down: number): HTMLElement | undefined {
  const columns = [...document.querySelectorAll("[data-column]")]
    .map((column) => [...column.querySelectorAll<HTMLElement>("[data-key]")])
    .filter((cards) => cards.length > 0);
  if (!card) return columns[0]?.[0];
  const x = columns.findIndex((cards) => cards.includes(card));
  const y = columns[x]?.indexOf(card) ?? 0;
  const cards = columns[x + across];
  return across === 0 ? cards?.[y + down] : (cards?.[y] ?? cards?.at(-1));
}
