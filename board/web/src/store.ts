/** The page's state: what the daemon last said, and the moves that it has yet to confirm. */
import { useLayoutEffect, useState } from "preact/hooks";

import { post } from "./api/post";
import type { Daemon, DispatchRequest, Peer, Row, StreamMessage, Target, TransitionRequest } from "./api/types";
import { localDay, movesOf } from "./resting";
import { MOVES, moveLabel } from "./vocabulary";

export interface PendingMove {
  target: Target;
  at: number;
  /** Set once the daemon has agreed: the revision of the stream that shows the move. */
  revision?: number;
}

export interface Notice {
  id: number;
  /** The key of the card that it is about. */
  about?: string;
  isRefusal: boolean;
  title: string;
  detail: string;
}

export interface State {
  /** Absent until the first snapshot. */
  daemon?: Daemon;
  /** The other hosts of the fleet. */
  peers: readonly Peer[];
  rows: ReadonlyMap<string, Row>;
  revision: number;
  pending: ReadonlyMap<string, PendingMove>;
  /** When the connection was lost, while it is. */
  awaySince?: number;
  notice?: Notice;
  /** Resting drafts come back when it changes. */
  today?: string;
  dialog?: "capture" | "palette";
}

let state: State = { peers: [], rows: new Map(), revision: 0, pending: new Map() };
let notices = 0;
const listeners = new Set<(state: State) => void>();

function update(change: Partial<State>) {
  const next = { ...state, ...change };
  const unconfirmed = [...next.pending].filter(([, move]) => (move.revision ?? Infinity) > next.revision);
  state = unconfirmed.length === next.pending.size ? next : { ...next, pending: new Map(unconfirmed) };
  for (const listener of listeners) listener(state);
}

export function useStore(): State {
  const [current, setCurrent] = useState(state);
  useLayoutEffect(() => {
    listeners.add(setCurrent);
    setCurrent(state);
    return () => void listeners.delete(setCurrent);
  }, []);
  return current;
}

export function receive(message: StreamMessage) {
  if (state.today !== localDay()) update({ today: localDay() });
  if (message.type === "alive") return;
  const isSnapshot = message.type === "snapshot";
  const rows = new Map(isSnapshot ? [] : state.rows);
  if (!isSnapshot) for (const key of message.removed) rows.delete(key);
  for (const row of message.rows) rows.set(row.card.key, row);
  // A restarted daemon counts its revisions afresh, so nothing may go on waiting for an old one.
  const pending = isSnapshot ? new Map() : state.pending;
  const { daemon = state.daemon, peers = state.peers } = message;
  update({ rows, pending, daemon, peers, revision: message.revision, awaySince: undefined });
}

export function connectionLost() {
  update({ awaySince: state.awaySince ?? Date.now() });
}

export function dismissNotice() {
  update({ notice: undefined });
}

export function showDialog(dialog: State["dialog"]) {
  update({ dialog });
}

/** True from the moment that one is asked for, while its code may still be on its way. */
export function isDialogShown(): boolean {
  return state.dialog !== undefined;
}

export function notify(isRefusal: boolean, title: string, detail: string, about?: string) {
  // Another card's success must not hide a refusal that has yet to be read.
  if (!isRefusal && state.notice?.isRefusal && state.notice.about !== about) return;
  update({ notice: { id: ++notices, about, isRefusal, title, detail } });
}

/** Where a card may go now: nowhere while its daemon is away or still deciding on its last move. */
export function openMoves(key: string): readonly Target[] {
  const row = state.rows.get(key);
  const isStale = state.peers.some((peer) => peer.stale && peer.host === row?.origin);
  const isBusy = isStale || state.awaySince !== undefined || state.pending.has(key);
  return isBusy || !row ? [] : movesOf(row);
}

/** A transition only arms a role, which then waits to be asked or for its schedule. So a role is dispatched. */
function send({ fiber, card, origin }: Row, target: Target) {
  const block = (fiber as { shuttle?: { kind?: unknown; mode?: unknown } | null }).shuttle;
  const kind = String(block?.kind ?? block?.mode).toLowerCase();
  const isRun = target === "inFlight" && (kind === "pinned" || (kind === "standing" && card.column !== "drafts"));
  return isRun
    ? post("/dispatch", { origin, ...({ fiber_id: card.address, ad_hoc: true } satisfies DispatchRequest) })
    : post("/transition", { origin, ...({ fiber_id: card.address, target } satisfies TransitionRequest) });
}

/** Shows the move at once, and takes it back with the reason if the daemon refuses. */
export async function move(key: string, target: Target) {
  const row = state.rows.get(key);
  if (!row || !openMoves(key).includes(target)) return;
  const attempt: PendingMove = { target, at: Date.now() };
  update({ pending: new Map(state.pending).set(key, attempt) });

  const outcome = await send(row, target);
  const pending = new Map(state.pending);
  if (pending.get(key) === attempt) {
    if (outcome.ok) pending.set(key, { ...attempt, revision: outcome.revision });
    else pending.delete(key);
  }
  update({ pending });
  if (outcome.ok) notify(false, MOVES[target].done, row.fiber.name, key);
  else notify(true, `“${moveLabel(row.card.column, target)}” was refused for ${row.fiber.name}`, outcome.reason, key);
}

export async function releaseQuarantine(origin?: string) {
  const outcome = await post("/quarantine/release", { origin });
  if (!outcome.ok) notify(true, "The held tasks were not released", outcome.reason);
}
