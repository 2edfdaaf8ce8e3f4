/** A day, a week or a quarter of the whole fleet: what was done, and what is to come. */
import { useMemo, useState } from "preact/hooks";

import { hashOf } from "../address";
import { duration } from "../amounts";
import { useFleet, useMovement } from "../api/fleet";
import type { Schemas } from "../api/types";
import { Glyph } from "../components/Icons";
import { Segments, Silent } from "../components/Report";
import { cyclesIn } from "../cycles";
import { addDays } from "../days";
import { isFiltering } from "../filters";
import { useStore } from "../store";
import { count } from "../vocabulary";
import { Chart, moment } from "./Chart";
import { RANGES, type Range, addressOf, cellsOf, clock, periodOf, titleOf } from "./period";
import { type Track, extent, length, tracksOf } from "./tracks";
import "./time.css";

const [TRACKS_AT_A_TIME, MOST_COMMITS] = [40, 30];

export default function Time({ detail }: { detail: string }) {
  const { rows, filter, today } = useStore();
  const period = useMemo(() => periodOf(detail, today), [detail, today]);
  const { range, anchor } = period;
  const answers = useFleet<Schemas["Timeline"]>("/timeline", { from_ms: String(period.from), to_ms: String(period.to) }, useMovement(rows));
  const { isKnown } = answers;
  const tracks = useMemo(() => tracksOf(answers, { rows, filter }, period), [answers, rows, filter, period]);
  const cycles = useMemo(() => cyclesIn(rows.values(), period.first).filter(({ start, end }) => (start ?? end ?? "9") <= period.last || (!start && end)), [rows, period]);
  const [more, setMore] = useState({ period, limit: TRACKS_AT_A_TIME });
  const limit = more.period === period ? more.limit : TRACKS_AT_A_TIME;

  const step = (sign: number) => addressOf(range, addDays(anchor, sign * RANGES[range].days));
  return (
    <div class="time" data-time={range} aria-busy={!isKnown}>
      <div class="period">
        <h2>{titleOf(period)}</h2>
        <nav class="segments" aria-label="Period">
          <a href={step(-1)} aria-label="Earlier" title="Key: [" data-shortcut="["><Glyph name="back" /></a>
          <a href={addressOf(range)}>Today</a>
          <a href={step(1)} aria-label="Later" title="Key: ]" data-shortcut="]"><Glyph name="forward" /></a>
        </nav>
        <Segments label="Range" links={(Object.keys(RANGES) as Range[]).map((each) => ({ title: RANGES[each].title, href: addressOf(each, anchor === today ? undefined : anchor), isCurrent: each === range }))} />
        <Totals tracks={tracks} />
      </div>
      <Silent answers={answers} lack="Runs and commits" />
      <div class="sheets">
        <Chart range={range} cells={cellsOf(period, extent(tracks))} cycles={cycles} tracks={tracks.slice(0, limit)} />
        {tracks.length > limit && <button onClick={() => setMore({ period, limit: limit + TRACKS_AT_A_TIME })}>Show more of {count(tracks.length, "task")}</button>}
        {isKnown && tracks.length === 0 && (
          <p class="empty">{isFiltering(filter) ? "Nothing here matches the filter." : "Nothing ran in this period, and nothing is due. Each task that does gets a line here, with its waits and commits."}</p>
        )}
        <Commits tracks={tracks} when={range === "day" ? clock : moment} />
      </div>
    </div>
  );
}

/** They serve as the legend too. */
function Totals({ tracks }: { tracks: readonly Track[] }) {
  const sum = (of: (track: Track) => number) => tracks.reduce((sum, track) => sum + of(track), 0);
  const waited = sum(({ waits }) => length(waits));
  const totals = {
    worked: `${duration(sum(({ runs }) => length(runs)) - waited)} worked`,
    waited: `${duration(waited)} waited`,
    crashed: `${sum(({ runs }) => runs.filter(({ ending }) => ending === "crashed").length)} crashed`,
    commit: count(sum(({ commits }) => commits.length), "commit"),
    scheduled: `${sum(({ launches }) => Math.sign(launches.length))} scheduled`,
    due: `${sum(({ due }) => Number(!!due))} due`,
  };
  return (
    <ul class="totals" data-totals>
      {Object.entries(totals).map(([kind, text]) => (
        <li key={kind}><i data-legend={kind} />{text}</li>
      ))}
    </ul>
  );
}

function Commits({ tracks, when }: { tracks: readonly Track[]; when: (time: number) => string }) {
  const commits = tracks.flatMap((track) => track.commits.map((commit) => ({ commit, track }))).sort((a, b) => b.commit.at - a.commit.at);
  if (commits.length === 0) return null;
  return (
    <section class="commits-made" aria-labelledby="commits-title">
      <h3 id="commits-title">{commits.length > MOST_COMMITS ? `The last ${MOST_COMMITS} commits` : "Commits"}</h3>
      {commits.slice(0, MOST_COMMITS).map(({ commit: { sha, at, subject, repo, insertions, deletions }, track: { row, origin } }) => (
        <p key={origin + sha}>
          <time>{when(at)}</time>
          {row ? <a href={hashOf({ origin, fiber: row.card.address, tab: "runs" })}>{subject}</a> : <b>{subject}</b>}
          <span>{row?.fiber.name ?? repo}</span>
          <small><ins>+{insertions}</ins> <del>−{deletions}</del></small>
        </p>
      ))}
    </section>
  );
}
