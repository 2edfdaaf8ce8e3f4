/** What needs the user: counted in the tab's title and, if they ask for it, announced by the browser. */
import { useEffect, useMemo, useRef } from "preact/hooks";

import { open } from "./address";
import type { Row } from "./api/types";
import type { State } from "./store";

const CHOICE = "notifications";
/** A new store or host can bring hundreds. */
const MOST_AT_ONCE = 3;

function need({ card, runtime, fiber }: Row): { kind: string; detail: string | undefined } | undefined {
  if (card.column === "awaitingReview") return { kind: "Ready for review", detail: fiber.outcome };
  return runtime?.phase === "attention" ? { kind: "Needs you", detail: runtime.phase_reason } : undefined;
}

export function isNotifying(): boolean {
  return "Notification" in window && Notification.permission === "granted" && localStorage.getItem(CHOICE) === "on";
}

/** Returns why it could not be done, if so. */
export async function setNotifying(isWanted: boolean): Promise<string | undefined> {
  if (isWanted && !("Notification" in window)) return "This browser has no notifications for pages.";
  if (isWanted && (await Notification.requestPermission()) !== "granted") {
    return "The browser did not allow notifications. Allow them in its settings for this site, which must be on localhost or https.";
  }
  localStorage.setItem(CHOICE, isWanted ? "on" : "off");
  return undefined;
}

function announce(row: Row) {
  const { kind = "", detail } = need(row) ?? {};
  try {
    // With the tag, several open boards show one notification between them.
    const notification = new Notification(`${kind}: ${row.fiber.name}`, { body: detail, tag: row.card.key, icon: "/icon-192.png" });
    notification.onclick = () => {
      focus();
      if (row.card.address) open({ origin: row.origin, fiber: row.card.address });
      notification.close();
    };
  } catch {
    // Phones grant the permission, and then keep notifications for service workers.
  }
}

export function useAttention({ rows, daemon }: Pick<State, "rows" | "daemon">) {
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
      for (const [, row] of news.slice(0, MOST_AT_ONCE)) announce(row);
    }
    if (daemon) known.current = needs;
  }, [needs, daemon]);
}
