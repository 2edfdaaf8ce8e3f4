/** What needs the user: counted in the tab's title and, if they ask for it, announced by the browser. */
import { useEffect, useMemo, useRef } from "preact/hooks";

import { hashOf } from "./address";
import type { Row } from "./api/types";
import { keep, recall } from "./storage";
import type { State } from "./store";
import { isMerging } from "./worktrees";

const CHOICE = "notifications";
/** A new store or host can bring hundreds. */
const MOST_AT_ONCE = 3;

function need(row: Row): { kind: string; detail: string | undefined } | undefined {
  const { card, runtime, fiber } = row;
  if (isMerging(row)) return undefined;
  if (card.reason.code === "merge_blocked") return { kind: "Not merged", detail: card.reason.text };
  if (card.reason.code === "stalled") return { kind: "Stalled", detail: card.reason.text };
  if (card.column === "awaitingReview") return { kind: "Ready for review", detail: fiber.outcome };
  return runtime?.phase === "attention" ? { kind: "Needs you", detail: runtime.phase_reason } : undefined;
}

const canNotify = () => "Notification" in window && "serviceWorker" in navigator;

export function isNotifying(): boolean {
  return canNotify() && Notification.permission === "granted" && recall("localStorage", CHOICE) === "on";
}

/** Returns why it could not be done, if so. */
export async function setNotifying(isWanted: boolean): Promise<string | undefined> {
  if (isWanted && !canNotify()) return "This browser has no notifications here. They need localhost or https; on an iPhone, add the board to the Home Screen and open it from there.";
  if (isWanted && (await Notification.requestPermission()) !== "granted") {
    return "The browser did not allow notifications. Allow them in its settings for this site, which must be on localhost or https.";
  }
  return keep("localStorage", CHOICE, isWanted ? "on" : "off") ? undefined : "The browser cannot keep this choice. Allow site data for the board.";
}

/** Through the service worker, as phones allow no other way. It opens the card when the notification is pressed. */
async function announce(row: Row) {
  const { kind = "", detail } = need(row) ?? {};
  const data = hashOf(row.card.address ? { origin: row.origin, fiber: row.card.address } : undefined);
  // With the tag, several open boards show one notification between them.
  await (await navigator.serviceWorker.ready).showNotification(`${kind}: ${row.fiber.name}`, { body: detail, tag: row.card.key, icon: "/icon-192.png", data });
}

export function useAttention({ rows, daemon, awaySince }: Pick<State, "rows" | "daemon" | "awaySince">) {
  const needs = useMemo(() => {
    const needing = [...rows.values()].filter(need);
    return new Map(needing.map((row) => [`${need(row)?.kind ?? ""} ${row.card.key}`, row]));
  }, [rows]);
  const known = useRef<typeof needs>(undefined);
  useEffect(() => {
    document.title = `${needs.size > 0 ? `(${needs.size}) ` : ""}shuttle${daemon ? ` · ${daemon.host}` : ""}`;
    // What was waiting when the page opened is no news, nor is what happens while the user looks on.
    if (known.current && !document.hasFocus() && isNotifying()) {
      const news = [...needs].filter(([key]) => !known.current?.has(key));
      for (const [, row] of news.slice(0, MOST_AT_ONCE)) void announce(row);
    }
    if (daemon && awaySince === undefined) known.current = needs;
  }, [needs, daemon]);
}
