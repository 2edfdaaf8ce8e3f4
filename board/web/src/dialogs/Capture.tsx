/** A new task, in one line. */
import { useState } from "preact/hooks";

import type { Agent } from "../api/agents";
import { useFetched } from "../api/get";
import { post } from "../api/post";
import { folders, useProjects } from "../api/projects";
import type { Schemas } from "../api/types";
import { Choice, type Option, plain } from "../components/Choice";
import { Failure } from "../components/Failure";
import { Glyph } from "../components/Icons";
import { NO_RULES, Rules, type TaskRules } from "../components/Rules";
import { notify, showDialog, useStore } from "../store";
import { Modal } from "./Modal";
import { REPEATS, ZONE, Schedule } from "./Schedule";

const BLANK = { name: "", host: "", project: "", agent: "", effort: "", surface: "", expr: undefined as string | undefined, rules: undefined as TaskRules | undefined };
const SURFACES: Option[] = [
  ["app", "App"],
  ["cli", "Terminal"],
];

/** Outlives the dialog, so that a stray Escape loses nothing and the next task starts from the same choices. */
let kept = BLANK;

export default function Capture() {
  const { daemon, peers } = useStore();
  const [form, setForm] = useState(kept);
  const [isSending, setSending] = useState(false);
  const [refusal, setRefusal] = useState<string>();
  const change = (fields: Partial<typeof form>) => {
    setForm((kept = { ...kept, ...fields }));
    setRefusal(undefined);
  };
  // A rule is taken as its field is left. Were the refusal to go then, the button being pressed would move away.
  const changeRules = (fields: Partial<TaskRules>) => setForm((kept = { ...kept, rules: { ...NO_RULES, ...kept.rules, ...fields } }));

  const origin = peers.find(({ host }) => host === form.host)?.host ?? daemon?.host ?? "";
  const lists = useProjects(origin);
  const registry = useFetched<Agent[]>("/agents", { origin });
  const dirs = lists.dirs ?? [];
  const project = dirs.find((dir) => dir === form.project) ?? dirs[0];
  const agents = registry.value?.filter((agent) => !agent.problem) ?? [];
  const agent = agents.find(({ id }) => id === form.agent) ?? agents.find((agent) => agent.default) ?? agents[0];
  const base = agents.find(({ id }) => id === agent?.alias_of) ?? agent;
  const efforts = base?.effort_levels ?? [];
  const effort = efforts.find((level) => level === form.effort);
  const surface = base?.cli === "codex" ? form.surface || "app" : undefined;
  const { expr, rules } = form;
  const name = form.name.trim();
  const isReady = name !== "" && project !== undefined && agent !== undefined && !isSending;

  const create = async (status: "open" | "active") => {
    // A rule that is half typed must not be left out unsaid.
    const isWhole = [...document.querySelectorAll<HTMLInputElement>(".prompt .rules input")].every((input) => input.reportValidity());
    if (!isReady || !isWhole) return;
    setSending(true);
    const schedule = expr === undefined ? undefined : { expr, tz: ZONE };
    // Not the form's, as a field that was left by this very press is in `kept` first.
    const { after, wait_for, budget, priority, worktree } = kept.rules ?? NO_RULES;
    const keys = { wait_for: wait_for === "none" ? undefined : wait_for, budget: budget || undefined, priority: priority || undefined, worktree: worktree || undefined };
    const shuttle = { kind: schedule ? "standing" : "oneshot", schedule, project_dir: project, agent: agent.id, effort, surface, ...keys };
    const depends_on = after.length > 0 ? after : undefined;
    const outcome = await post("/fiber/create", { origin, name, id_from_name: true, frontmatter: { status, depends_on, shuttle } });
    setSending(false);
    if (!outcome.ok) {
      setRefusal(outcome.reason);
      return;
    }
    change({ name: "", expr: undefined, rules: kept.rules && { ...kept.rules, after: [], wait_for: "none" } });
    showDialog(undefined);
    const { watched, path } = outcome.body as Schemas["Created"];
    if (watched) notify(false, status === "open" ? "Saved as a draft" : schedule ? "Scheduled" : "Started", name);
    else notify(true, "Saved, but not on the board", `\`${path}\` is in no store that the daemon runs. Add its project under Stores, in Settings.`);
  };

  const hosts: Option[] = [...plain(daemon ? [daemon.host] : []), ...peers.map(({ host, display }) => [host, display] as const)];
  const isPreset = REPEATS.some(([preset]) => preset === expr && preset !== "");
  return (
    <Modal label="New task">
      <div class="line">
        <input
          aria-label="Task"
          placeholder="What should an agent do?"
          value={form.name}
          onInput={(event) => change({ name: event.currentTarget.value })}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.isComposing) return;
            event.preventDefault();
            void create(event.metaKey || event.ctrlKey ? "active" : "open");
          }}
        />
        <button class="quiet" aria-label="Close" onClick={() => showDialog(undefined)}>
          <Glyph name="close" />
        </button>
      </div>
      <div class="choices">
        {project && <Choice label="Project" value={project} options={folders(dirs)} onChange={(project) => change({ project })} />}
        {peers.length > 0 && <Choice label="Host" value={origin} options={hosts} onChange={(host) => change({ host })} />}
        {agent && <Choice label="Agent" value={agent.id} options={plain(agents.map(({ id }) => id))} onChange={(agent) => change({ agent })} />}
        {efforts.length > 0 && <Choice label="Effort" value={effort ?? ""} options={[["", "Default"], ...plain(efforts)]} onChange={(effort) => change({ effort })} />}
        {surface && <Choice label="Surface" value={surface} options={SURFACES} onChange={(surface) => change({ surface })} />}
        <Choice
          label="Repeat"
          value={expr === undefined ? "" : isPreset ? expr : "custom"}
          options={expr === undefined || isPreset ? REPEATS : [...REPEATS, ["custom", "Custom"]]}
          onChange={(expr) => change({ expr: expr || undefined })}
        />
        <button class="choice" onClick={() => change({ rules: rules ? undefined : NO_RULES })}>
          {rules ? "Remove rules" : "Add rules"}
        </button>
      </div>
      {rules && <Rules rules={rules} place={{ origin, store: project }} onChange={changeRules} />}
      {expr !== undefined && <Schedule expr={expr} onChange={(expr) => change({ expr })} />}
      <Failure text={refusal ?? lists.failure ?? registry.failure ?? (lists.dirs && !project ? `${origin} has no project yet. Add a store in Settings.` : undefined)} />
      <div class="foot">
        <p>
          <kbd>Enter</kbd> saves a draft <kbd>Ctrl Enter</kbd> {expr === undefined ? "starts it" : "schedules it"}
        </p>
        <button disabled={!isReady} onClick={() => void create("open")}>
          Save as draft
        </button>
        <button class="primary" disabled={!isReady} onClick={() => void create("active")}>
          {expr === undefined ? "Start" : "Schedule"}
        </button>
      </div>
    </Modal>
  );
}
