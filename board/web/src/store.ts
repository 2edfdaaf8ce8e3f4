/** The page's state: what the daemon last said, and the moves that it has yet to confirm. */
import { useLayoutEffect, useState } from "preact/hooks";

import { post } from "./api/post";
import type { Column, Daemon, Peer, Row, StreamMessage } from "./api/types";
import { localDay } from "./days";
import { type Filter, NO_FILTER, matcher } from "./filters";

export interface PendingMove {
  column: Column;
  /** The key of the card that it is being stacked under. */
  onto?: string | null;
  at: number;
  /** Set once the daemon has agreed: the revision of the stream that shows the move. */
  revision?: number;
}

export interface Notice {
  id: number;
  /** The key of the card that it is about. */
  about?: string;
  isRefusal: boolean;
  isUndoable: boolean;
  title: string;
  detail: string;
}

type Dialog = "capture" | "palette" | "day" | "stack";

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
  /** The daemon serves a newer page than this one. */
  isOutdated?: boolean;
  notice?: Notice;
  /** Resting drafts come back when it changes. */
  today: string;
  /** With the cards that it is about. */
  dialog?: { name: Dialog; keys: readonly string[] };
  filter: Filter;
  selected: ReadonlySet<string>;
}

let state: State = { peers: [], rows: new Map(), revision: 0, pending: new Map(), today: localDay(), filter: NO_FILTER, selected: new Set() };
let notices = 0;
const listeners = new Set<(state: State) => void>();

export function current(): State {
  return state;
}

export function subscribe(listener: (state: State) => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function update(change: Partial<State>) {
  const next = { ...state, ...change };
  const unconfirmed = [...next.pending].filter(([, move]) => (move.revision ?? Infinity) > next.revision);
  state = unconfirmed.length === next.pending.size ? next : { ...next, pending: new Map(unconfirmed) };
  for (const listener of listeners) listener(state);
}

export function useStore(): State {
  const [shown, show] = useState(state);
  useLayoutEffect(() => {
    show(state);
    return subscribe(show);
  }, []);
  return shown;
}

export function receive(message: StreamMessage) {
  if (state.today !== localDay()) update({ today: localDay() });
  if (message.type !== "snapshot" && message.type !== "changes") return;
  const isSnapshot = message.type === "snapshot";
  const rows = new Map(isSnapshot ? [] : state.rows);
  if (!isSnapshot) for (const key of message.removed) rows.delete(key);
  for (const row of message.rows) rows.set(row.card.key, row);
  // A restarted daemon counts its revisions afresh, so nothing may go on waiting for an old one.
  const pending = isSnapshot ? new Map() : state.pending;
  const { daemon = state.daemon, peers = state.peers } = message;
  // A card that is gone, or that the filter now hides, cannot be unselected, and would be moved unseen.
  const matches = matcher(state.filter);
  const kept = [...state.selected].filter((key) => {
    const row = rows.get(key);
    return row && matches(row);
  });
  const selected = kept.length === state.selected.size ? state.selected : new Set(kept);
  update({ rows, pending, selected, daemon, peers, revision: message.revision, awaySince: undefined });
}

export function connectionLost() {
  update({ awaySince: state.awaySince ?? Date.now() });
}

export function dismissNotice() {
  update({ notice: undefined });
}

export function showDialog(name: Dialog | undefined, keys: readonly string[] = []) {
  update({ dialog: name && { name, keys } });
}

/** True from the moment that one is asked for, while its code may still be on its way. */
export function isDialogShown(): boolean {
  return state.dialog !== undefined;
}

export function notify(isRefusal: boolean, title: string, detail: string, about?: string, isUndoable = false) {
  // Another card's success must not hide a refusal that has yet to be read.
  if (!isRefusal && state.notice?.isRefusal && state.notice.about !== about) return;
  update({ notice: { id: ++notices, about, isRefusal, isUndoable, title, detail } });
}

/** A write whose success the stream will show, and whose refusal a note does. */
export async function act(ifRefused: string, route: string, body: object): Promise<boolean> {
  const outcome = await post(route, body);
  if (!outcome.ok) notify(true, ifRefused, outcome.reason);
  return outcome.ok;
}

export function releaseQuarantine(origin?: string) {
  return act("The held tasks were not released", "/quarantine/release", { origin });
}
