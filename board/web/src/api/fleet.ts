/** Asking every host of the fleet the same thing. */
import { useEffect, useMemo, useState } from "preact/hooks";

import { type State, useStore } from "../store";
import { type Fetched, type Query, get, url } from "./get";
import type { Row } from "./types";

const LEAST_PAUSE_MS = 250;

const after = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export interface Answers<T> {
  /** The last answer of each host that has given one, this host's first. */
  heard: readonly (readonly [origin: string, value: T])[];
  /** The hosts whose last request failed. */
  silent: readonly (readonly [origin: string, failure: string])[];
  /** Every host has answered or failed. */
  isKnown: boolean;
  hasPeers: boolean;
}

/** Each host is asked by itself, so that a slow one holds up no other. It is asked again when `news` changes. */
export function useFleet<T>(route: string, query: Query, news: unknown, everyMs = 30_000): Answers<T> {
  const { daemon, peers, awaySince } = useStore();
  const hosts = daemon ? [daemon.host, ...peers.map(({ host }) => host)] : [];
  const question = url(route, query);
  const [known, setKnown] = useState<{ question: string; byHost: Map<string, Fetched<T>> }>();
  const alarm = useMemo(() => new EventTarget(), []);
  useEffect(() => void alarm.dispatchEvent(new Event("news")), [news, awaySince, peers.map(({ stale }) => stale).join()]);
  useEffect(() => {
    const asking = new AbortController();
    // News never cuts a request short, or a busy fleet would get no answer at all.
    const follow = async (origin: string) => {
      const waiting = new AbortController();
      const told = new Promise((resolve) => alarm.addEventListener("news", resolve, { signal: waiting.signal }));
      const fetched = await get<T>(url(route, { origin, ...query }), asking.signal);
      if (!asking.signal.aborted) {
        setKnown((known) => {
          const byHost = new Map(known?.question === question ? known.byHost : []);
          return { question, byHost: byHost.set(origin, { value: byHost.get(origin)?.value, ...fetched }) };
        });
        await Promise.all([after(LEAST_PAUSE_MS), Promise.race([told, after(everyMs)])]);
        // A hidden page gets no frames, and so asks nothing.
        requestAnimationFrame(() => void follow(origin));
      }
      waiting.abort();
    };
    for (const host of hosts) void follow(host);
    return () => asking.abort();
  }, [question, hosts.join()]);

  return useMemo(() => {
    const answers = hosts.map((origin) => [origin, known?.question === question ? known.byHost.get(origin) : undefined] as const);
    return {
      heard: answers.flatMap(([origin, answer]) => (answer?.value ? [[origin, answer.value] as const] : [])),
      // The banner says that the daemon is away.
      silent: answers.flatMap(([origin, answer]) => (answer?.failure !== undefined && awaySince === undefined ? [[origin, answer.failure] as const] : [])),
      isKnown: hosts.length > 0 && answers.every(([, answer]) => answer),
      hasPeers: hosts.length > 1,
    };
  }, [known, question, hosts.join(), awaySince]);
}

/** Changes when a card moves or its worker does, and not for an edit of its text. */
export function useMovement(rows: State["rows"]): string {
  return useMemo(() => Array.from(rows.values(), ({ card, runtime }) => [card.key, card.column, card.reason.code, card.reason.until, runtime?.started_at, runtime?.phase]).join(), [rows]);
}

/** Finds a card by the host and id with which a report names it. */
export function useCards(rows: State["rows"]): (origin: string, id: string) => Row | undefined {
  return useMemo(() => {
    const byId = new Map(Array.from(rows.values(), (row) => [`${row.origin} ${row.fiber.id}`, row]));
    return (origin, id) => byId.get(`${origin} ${id}`);
  }, [rows]);
}
