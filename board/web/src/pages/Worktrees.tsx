/** Any host's worktrees, and how each of its projects sets them up, checks and merges them. */
import { useState } from "preact/hooks";

import { hashOf } from "../address";
import { useFetched } from "../api/get";
import { post } from "../api/post";
import { folders, useProjects } from "../api/projects";
import type { Schemas } from "../api/types";
import { Choice } from "../components/Choice";
import { Failure } from "../components/Failure";
import { useHostChoice } from "../components/HostChoice";
import { Prose } from "../components/Text";
import { FACETS } from "../filters";
import { notify, useStore } from "../store";
import { count } from "../vocabulary";
import { Group } from "./Group";
import { ProjectForm } from "./ProjectForm";
import "./pages.css";
import "./worktrees.css";

type Tree = Schemas["WorktreeRow"];

const UNITS = ["KiB", "MiB", "GiB", "TiB"];

function size(trees: readonly Tree[]): string {
  let [amount, unit] = [trees.reduce((sum, { bytes }) => sum + bytes, 0) / 1024, 0];
  for (; amount >= 1024 && unit < UNITS.length - 1; unit++) amount /= 1024;
  return `${amount.toFixed(amount < 10 && unit > 0 ? 1 : 0)} ${UNITS[unit] ?? ""}`;
}

function OfHost({ origin }: { origin: string }) {
  const { rows, awaySince } = useStore();
  const [cleanups, setCleanups] = useState(0);
  const [isCleaning, setCleaning] = useState(false);
  const [chosen, choose] = useState<string>();
  const cards = [...rows.values()].filter((row) => row.origin === origin);
  const working = cards.filter(({ card }) => card.worktree);
  // Measuring walks every worktree, so only a change that bears on the list asks again.
  const standing = working.map(({ card, runtime }) => [card.worktree?.stage, card.column, !runtime].join()).join();
  const { value, failure } = useFetched<Schemas["Worktrees"]>("/worktrees", { origin }, [cleanups, standing, awaySince]);
  const trees = value?.worktrees.toSorted((a, b) => b.bytes - a.bytes) ?? [];
  const spare = trees.filter((tree) => !tree.kept_because);
  const dirs = [...new Set([...(useProjects(origin).dirs ?? []), ...cards.flatMap(FACETS.Project)])];
  // Not every project is a repository, but one with a worktree is.
  const dir = dirs.find((dir) => dir === chosen) ?? working.flatMap(FACETS.Project)[0] ?? dirs[0];

  const clean = async () => {
    setCleaning(true);
    const outcome = await post("/worktrees/clean", { origin });
    setCleaning(false);
    setCleanups(cleanups + 1);
    const removed = outcome.ok ? (outcome.body as Schemas["Worktrees"]).worktrees.filter((tree) => tree.is_removed) : [];
    if (outcome.ok) notify(false, `Removed ${count(removed.length, "worktree")}`, `${size(removed)} freed`);
    else notify(true, "The cleanup did not finish", outcome.reason);
  };
  return (
    <fieldset disabled={awaySince !== undefined}>
      <Group title="Worktrees" about="A task with one works on a branch of its own. Cleaning up removes only those that are merged and have no uncommitted changes.">
        <div class="box">
          {trees.map((tree) => {
            const row = working.find(({ card }) => card.worktree?.path === tree.path);
            return (
              <div key={tree.uid} class="row worktree" data-worktree={tree.fiber_id ?? tree.uid}>
                <b>
                  {row ? <a href={hashOf({ origin, fiber: row.card.address, tab: "review" })}>{row.fiber.name}</a> : (tree.fiber_id ?? "Its task is gone")}
                  <small>
                    {tree.branch} → {tree.target}
                  </small>
                  <small class="path" title={tree.path}>
                    {tree.path}
                  </small>
                  <small class="dot" data-tone={tree.kept_because ? undefined : "good"}>
                    <Prose text={tree.kept_because ? `Kept, as ${tree.kept_because}` : "Merged and clean"} />
                  </small>
                </b>
                <span>{size([tree])}</span>
              </div>
            );
          })}
          <div class="row total">
            <span>{trees.length > 0 ? `${count(trees.length, "worktree")}, ${size(trees)}` : value ? "None yet. Tick Worktree among a task’s rules." : failure ? "" : "Measuring…"}</span>
            <button disabled={spare.length === 0 || isCleaning} onClick={() => void clean()}>
              {spare.length > 0 ? `Clean up ${spare.length}, freeing ${size(spare)}` : "Nothing to clean up"}
            </button>
          </div>
        </div>
        <Failure text={failure} />
      </Group>
      {dir && (
        <Group title="Project settings" about="For the worktrees of one repository. A command with shell syntax, such as `&&`, can only be set with `shuttle project`.">
          <Choice label="Project" value={dir} options={folders(dirs)} onChange={choose} />
          <ProjectForm key={dir} origin={origin} dir={dir} />
        </Group>
      )}
    </fieldset>
  );
}

export default function Worktrees() {
  const { origin, menu } = useHostChoice("Host");
  if (!origin) return null;
  return (
    <div class="page">
      <div class="settings worktrees">
        {menu}
        <OfHost key={origin} origin={origin} />
      </div>
    </div>
  );
}
