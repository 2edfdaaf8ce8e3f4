/** Answers about a host's messaging that keep themselves true. */
import { useEffect, useState } from "preact/hooks";

import { type Fetched, type Query, useFetched } from "../api/get";
import { post } from "../api/post";
import { onMeshEvents } from "../api/stream";
import type { Schemas } from "../api/types";
import { useStore } from "../store";

export type Message = Schemas["MessageRecord"];

/** Another host's events are not on this one's stream. */
const PEER_EVERY_MS = 3_000;
const GATHER_MS = 150;

/** The names of the events that can change each kind of answer. */
export const MAIL = /^(message|delivery)$/;
export const ROSTER = /^agent_/;
export const DECISIONS = /^decided$/;
export const ROOMS = /^(decided|message)$/;
export const COUNTS = /^(delivery|paused)$/;

export function useLive<T>(route: string, query: Query | undefined, causes: RegExp, writes = 0): Fetched<T> {
  const { daemon, awaySince } = useStore();
  const [changes, setChanges] = useState(0);
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const stop = onMeshEvents((names) => {
      if (names?.some((name) => causes.test(name)) === false) return;
      timer ??= setTimeout(() => {
        timer = undefined;
        setChanges((count) => count + 1);
      }, GATHER_MS);
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [causes]);
  return useFetched<T>(route, query, [changes, writes, awaySince], query?.origin === daemon?.host ? undefined : PEER_EVERY_MS);
}

export function isUnseen({ deliveries }: Message, origin: string): boolean {
  return deliveries.some(({ recipient, state }) => recipient === `operator@${origin}` && state === "queued");
}

/** Marks the operator's own among these as delivered, once the page can be seen. */
export function useMarkSeen(origin: string, messages: readonly Message[] | undefined) {
  const ids = messages?.filter((message) => isUnseen(message, origin)).map(({ envelope }) => envelope.id) ?? [];
  useEffect(() => {
    if (ids.length === 0) return undefined;
    // A hidden page gets no frames.
    const frame = requestAnimationFrame(() => void post("/mesh/seen", { origin, ids }));
    return () => cancelAnimationFrame(frame);
  }, [origin, ids.join()]);
}
