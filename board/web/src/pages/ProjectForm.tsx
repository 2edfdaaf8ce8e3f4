/** One repository's setup, copy, check and merge settings. */
import { useState } from "preact/hooks";

import { get, url, useFetched } from "../api/get";
import { post } from "../api/post";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { notify } from "../store";

type Answer = Schemas["ProjectSettings"];
type Settings = Schemas["Project"];

const PATIENCE_MS = 40_000;

export function ProjectForm({ origin, dir }: { origin: string; dir: string }) {
  const [saved, setSaved] = useState<Answer>();
  const [edits, setEdits] = useState<Partial<Settings>>({});
  const [refusal, setRefusal] = useState<string>();
  const fetched = useFetched<Answer>("/project", { origin, dir });
  const project = saved ?? fetched.value;
  if (!project) return <Failure text={fetched.failure} />;
  const form = { ...project.settings, ...edits };
  const edit = (change: Partial<Settings>) => setEdits({ ...edits, ...change });

  const save = async () => {
    // The route replaces them all, so what was not edited here is taken as it is now.
    const { value, failure } = await get<Answer>(url("/project", { origin, dir }), AbortSignal.timeout(PATIENCE_MS));
    const copy = edits.copy && { copy: edits.copy.map((path) => path.trim()).filter(Boolean) };
    const outcome = value && (await post("/project", { origin, dir, settings: { ...value.settings, ...edits, ...copy } }));
    setRefusal(outcome?.ok ? undefined : (outcome?.reason ?? failure));
    if (!outcome?.ok) return;
    setSaved(outcome.body as Answer);
    setEdits((now) => (now === edits ? {} : now));
    notify(false, "Saved", project.dir);
  };
  const label = (name: string, about: string) => (
    <b>
      {name}
      <small>{about}</small>
    </b>
  );
  const text = (key: "setup" | "check" | "branch", hint: string) => (
    <input class="field" value={form[key] ?? ""} placeholder={hint} spellcheck={false} autocapitalize="off" onInput={({ currentTarget }) => edit({ [key]: currentTarget.value || null })} />
  );
  return (
    <form
      class="project"
      onSubmit={(event) => {
        event.preventDefault();
        void save();
      }}
    >
      <div class="box">
        <label class="row">
          {label("Copy", "Untracked files to bring in, one a line")}
          <textarea class="field" rows={2} value={form.copy.join("\n")} placeholder=".env" spellcheck={false} onInput={({ currentTarget }) => edit({ copy: currentTarget.value.split("\n") })} />
        </label>
        <label class="row">
          {label("Setup", "Run in each new worktree")}
          {text("setup", "npm ci")}
        </label>
        <label class="row">
          {label("Check", "Must pass on the merged result")}
          {text("check", "npm test")}
        </label>
        <label class="row">
          {label("Timeout", "Seconds, for each command")}
          <input class="field" type="number" min={1} required defaultValue={project.settings.timeout_seconds} onInput={({ currentTarget }) => edit({ timeout_seconds: currentTarget.valueAsNumber })} />
        </label>
        <label class="row">
          {label("Branch", "To start from, and merge into")}
          {text("branch", "The one checked out")}
        </label>
        <div class="row">
          {label("Merge on accepting", "Otherwise the check runs, and the branch is kept")}
          <button type="button" role="switch" aria-label="Merge on accepting" aria-checked={form.merge} onClick={() => edit({ merge: !form.merge })} />
        </div>
      </div>
      <Failure text={refusal} />
      <div class="file">
        <span>{project.dir}</span>
        <button class="primary" disabled={Object.keys(edits).length === 0}>
          Save
        </button>
      </div>
    </form>
  );
}
