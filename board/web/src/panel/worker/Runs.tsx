/** A task's runs, newest first, each with its commits. */
import { useState } from "preact/hooks";

import type { Opened } from "../../address";
import { compact } from "../../amounts";
import { about, useFetched } from "../../api/get";
import type { Row, Schemas } from "../../api/types";
import { Empty } from "../../components/Empty";
import { Failure } from "../../components/Failure";
import { Glyph } from "../../components/Icons";
import { RelativeTime, span } from "../../components/Text";
import { Tally } from "../parts";
import { Changes } from "../review/Changes";

type Commit = Schemas["CommitRow"];
type Run = Schemas["RunRow"];

const ENDINGS: Record<string, string | undefined> = { handed_off: "Handed off", closed: "Finished", stopped: "Stopped", over_budget: "Stopped at its budget", limited: "Stopped at a usage limit", crashed: "Crashed" };
const MOST_RUNS = 100;

export function Runs({ opened, row }: { opened: Opened; row: Row | undefined }) {
  const { origin } = opened;
  const ended = useFetched<Schemas["RunFeed"]>("/runs", { origin, uid: row?.fiber.id ?? opened.fiber }, [row]);
  const commits = useFetched<Commit[]>("/fiber/commits", about(opened), [row]);
  if (!ended.value) return <Failure text={ended.failure} />;
  const runs: (Pick<Run, "agent" | "started_at"> & Partial<Run>)[] = [...ended.value.records, ...(row?.runtime ? [{ agent: row.runtime.agent, started_at: row.runtime.started_at }] : [])];
  if (runs.length === 0) return <Empty text="It has not run yet. Each run will be listed here, with its commits." />;

  const last = row?.card.last_run;
  const entries = runs.map((run, index) => {
    const [from, until] = [index === 0 ? 0 : run.started_at, runs[index + 1]?.started_at ?? Infinity];
    return { run, number: index + 1, made: commits.value?.filter(({ at }) => at >= from && at < until) };
  });
  return (
    <div class="scroll" tabIndex={0} role="region" aria-label="Runs">
      <Failure text={commits.failure} />
      {entries
        .slice(-MOST_RUNS)
        .reverse()
        .map(({ run, number, made }) => (
          <section key={number} class="run" data-run={run.ending ?? "running"}>
            <h3>
              <Glyph name={run.ending === undefined ? "inFlight" : run.ending === "crashed" ? "alert" : run.ending === "closed" || run.ending === "handed_off" ? "tempered" : "held"} />
              {ENDINGS[run.ending ?? ""] ?? "Running"}
              <span>Run {number}</span>
            </h3>
            <p class="facts">
              <span>{run.agent}</span>
              <RelativeTime at={run.started_at} />
              {run.ended_at !== undefined && <span>took {span(run.ended_at - run.started_at) ?? "under 1s"}</span>}
              {typeof run.exit_status === "number" && <span>exit status {run.exit_status}</span>}
              {!run.ending && !!row?.runtime?.tokens && <span>{compact(row.runtime.tokens)} tokens so far</span>}
              {run.tokens && (
                <span>
                  {compact(run.tokens.input + run.tokens.cache_write)} tokens in, {compact(run.tokens.output)} out,{" "}
                  {compact(run.tokens.cache_read)} from cache
                </span>
              )}
            </p>
            {last?.output && last.ended_at === run.ended_at && <samp class="crash verbatim">{last.output.trim()}</samp>}
            {made?.map((commit) => <Made key={commit.sha} origin={origin} commit={commit} />)}
          </section>
        ))}
      {runs.length > MOST_RUNS && <Empty text="`shuttle sessions` lists the earlier ones." />}
    </div>
  );
}

function Made({ origin, commit: { sha, subject, insertions, deletions } }: { origin: string; commit: Commit }) {
  const [isOpen, setOpen] = useState(false);
  const { value, failure } = useFetched<Schemas["Diff"]>("/commits/diff", isOpen ? { origin, sha } : undefined);
  return (
    <details class="commit" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Glyph name="more" />
        <samp>{sha.slice(0, 7)}</samp>
        <span>{subject}</span>
        <Tally insertions={insertions} deletions={deletions} />
      </summary>
      <Failure text={failure} />
      {value && <Changes files={value.files} />}
      {value?.files.length === 0 && <p class="nothing">It changed nothing, or is no longer in its repository.</p>}
    </details>
  );
}
