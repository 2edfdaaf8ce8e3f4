/** Each host's account of a period, joined with the cards into a line for each task. */
import type { Answers } from "../api/fleet";
import type { Row, Schemas } from "../api/types";
import { dueOf } from "../cycles";
import { startOf } from "../days";
import { isFiltering, matcher } from "../filters";
import { isUnfinished } from "../stacks";
import type { State } from "../store";
import type { Period, Span } from "./period";

export type Commit = Schemas["CommitRow"];

export interface Track {
  key: string;
  name: string;
  origin: string;
  /** Absent for a task that is gone, and for the commits that no task made. */
  row?: Row;
  runs: (Span & { agent: string; ending?: string | null })[];
  waits: Span[];
  commits: Commit[];
  launches: number[];
  due?: string;
}

export function length(spans: readonly Span[]): number {
  return spans.reduce((sum, { from, to }) => sum + to - from, 0);
}

/** In order of when each first has something to show. */
export function tracksOf({ heard }: Answers<Schemas["Timeline"]>, { rows, filter }: Pick<State, "rows" | "filter">, period: Period): Track[] {
  const now = Date.now();
  const clipped = <T extends { from: number; to?: number | null }>(spans: readonly T[]) =>
    spans.map((span) => ({ ...span, from: Math.max(span.from, period.from), to: Math.min(span.to ?? Math.max(now, span.from), period.to) })).filter(({ from, to }) => to >= from);
  const blank = { runs: [], waits: [], commits: [], launches: [] };
  const tracks = new Map<string, Track>();
  for (const [origin, timeline] of heard) {
    for (const { id, fiber, runs, waits, commits, launches } of timeline.tracks) {
      const key = `${origin} ${id}`;
      tracks.set(key, { key, name: fiber, origin, runs: clipped(runs), waits: clipped(waits).sort((a, b) => a.from - b.from), commits, launches });
    }
    const { commits } = timeline;
    if (commits.length > 0) tracks.set(origin, { ...blank, key: origin, name: "Outside any task", origin, commits });
  }
  for (const row of rows.values()) {
    const key = `${row.origin} ${row.fiber.id}`;
    const day = isUnfinished(row.card.column) ? dueOf(row) : undefined;
    const due = day && day >= period.first && day <= period.last ? day : undefined;
    const track = tracks.get(key) ?? (due ? { ...blank, key, origin: row.origin } : undefined);
    if (track) tracks.set(key, { ...track, name: row.fiber.name, row, due });
  }
  const matches = matcher(filter);
  const isShown = ({ row, origin }: Track) => (row ? matches(row) : !isFiltering({ ...filter, Host: filter.Host === origin ? "" : (filter.Host ?? "") }));
  const start = ({ runs, commits, launches, due }: Track) => runs[0]?.from ?? commits[0]?.at ?? launches[0] ?? startOf(due ?? period.last) + 86_399_000;
  const timed = [...tracks.values()].filter(isShown).map((track) => [start(track), track] as const);
  return timed.sort((a, b) => a[0] - b[0]).map(([, track]) => track);
}

/** From the first thing that has a time of day to the last. */
export function extent(tracks: readonly Track[]): Span | undefined {
  const times = tracks.flatMap(({ runs, commits, launches }) => [...runs.flatMap(({ from, to }) => [from, to]), ...commits.map(({ at }) => at), ...launches]);
  return times.length > 0 ? { from: times.reduce((a, b) => Math.min(a, b)), to: times.reduce((a, b) => Math.max(a, b)) } : undefined;
}
