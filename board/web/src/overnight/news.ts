/** The fleet's digests as one. */
import { compact, costOf, duration, tokensIn, total } from "../amounts";
import { useFleet, useMovement } from "../api/fleet";
import type { Schemas } from "../api/types";
import { formatter } from "../days";
import { useStore } from "../store";
import { count } from "../vocabulary";

export type Notice = Schemas["Notice"] & { origin: string };

/** What needs the user comes first. */
export const KINDS = [
  { kind: "needs_decision", title: "Needs a decision", glyph: "held", tally: (many: number) => `${many} need${many === 1 ? "s" : ""} a decision` },
  { kind: "failed", title: "Failed", glyph: "alert", tally: (many: number) => `${many} failed` },
  { kind: "finished", title: "Finished", glyph: "tempered", tally: (many: number) => `${many} finished` },
  { kind: "delayed", title: "Delayed", glyph: "scheduled", tally: (many: number) => `${many} delayed` },
] as const;

export const moment = formatter({ weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function useNews(since: number) {
  const { rows } = useStore();
  const answers = useFleet<Schemas["Digest"]>("/digest", { since_ms: String(since) }, useMovement(rows));
  const sections = KINDS.map((section) => {
    const notices = answers.heard.flatMap(([origin, digest]) => digest[section.kind].map((notice): Notice => ({ ...notice, origin })));
    return { ...section, notices: notices.sort((a, b) => (b.at ?? Number.MAX_SAFE_INTEGER) - (a.at ?? Number.MAX_SAFE_INTEGER)) };
  });
  const used = total(answers.heard.map(([, { used }]) => used));
  const [tokens, cost] = [tokensIn(used), costOf(used)];
  const amounts = [count(used.runs, "run"), duration(used.time_ms), tokens > 0 && `${compact(tokens)} tokens`, cost && `cost ${cost}`];
  return {
    answers,
    sections: sections.filter(({ notices }) => notices.length > 0),
    /** Absent if nothing ran. */
    use: used.runs > 0 ? amounts.filter(Boolean).join(" · ") : undefined,
  };
}
