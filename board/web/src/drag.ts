/**
 * Dragging a card (`data-key`) onto a target (`data-drop`) with a mouse or pen.
 *
 * It works on the DOM alone, so a drag renders no component. A finger scrolls, and uses the buttons.
 */
import { move, openMoves } from "./store";

const THRESHOLD_PX = 5;

export function watchDrags() {
  document.addEventListener("pointerdown", (press) => {
    if (press.button !== 0 || press.pointerType === "touch" || !(press.target instanceof Element)) return;
    const card = press.target.closest<HTMLElement>("[data-key]");
    if (card && !press.target.closest("button, code, pre")) follow(card, press);
  });
}

function follow(card: HTMLElement, press: PointerEvent) {
  const key = card.dataset.key ?? "";
  const moves = openMoves(key);
  if (moves.length === 0) return;
  const zones = moves.flatMap((target) =>
    [...document.querySelectorAll<HTMLElement>(`[data-drop="${target}"]`)]
      // Putting a card back where it was is how people change their mind.
      .filter((element) => !element.contains(card))
      .map((element) => ({ element, target })),
  );
  const zoneAt = ({ clientX, clientY }: PointerEvent) => {
    const element = document.elementFromPoint(clientX, clientY)?.closest("[data-drop]");
    return zones.find((zone) => zone.element === element);
  };

  let ghost: HTMLElement | undefined;
  const listening = new AbortController();
  const options = { signal: listening.signal };
  const finish = () => {
    listening.abort();
    ghost?.remove();
    if (ghost) ignoreClickOn(card);
    delete card.dataset.lifted;
    delete document.body.dataset.dragging;
    for (const { element } of zones) delete element.dataset.dropState;
  };
  const onMove = (event: PointerEvent) => {
    const [x, y] = [event.clientX - press.clientX, event.clientY - press.clientY];
    if (!ghost && Math.hypot(x, y) < THRESHOLD_PX) return;
    ghost ??= lift(card);
    ghost.style.translate = `${x}px ${y}px`;
    const over = zoneAt(event);
    for (const zone of zones) zone.element.dataset.dropState = zone === over ? "over" : "open";
  };
  const onRelease = (event: PointerEvent) => {
    const zone = ghost && zoneAt(event);
    finish();
    if (zone) void move(key, zone.target);
  };
  const onKey = (event: KeyboardEvent) => {
    if (event.key === "Escape") finish();
  };
  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", onRelease, options);
  addEventListener("keydown", onKey, options);
  addEventListener("pointercancel", finish, options);
  addEventListener("blur", finish, options);
}

/** Makes the copy of the card that follows the pointer. */
function lift(card: HTMLElement): HTMLElement {
  const { left, top, width } = card.getBoundingClientRect();
  const ghost = document.createElement("div");
  ghost.className = `${card.className} ghost`;
  ghost.inert = true;
  ghost.append(...card.cloneNode(true).childNodes);
  Object.assign(ghost.style, { left: `${left}px`, top: `${top}px`, width: `${width}px` });
  document.body.append(ghost);
  getSelection()?.removeAllRanges();
  card.dataset.lifted = "";
  document.body.dataset.dragging = "";
  return ghost;
}

/** Letting go of a card where it was lifted makes a click, which must not open it. */
function ignoreClickOn(card: HTMLElement) {
  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  card.addEventListener("click", (event) => event.detail > 0 && event.stopImmediatePropagation(), options);
  document.addEventListener("pointerdown", () => listening.abort(), options);
}
