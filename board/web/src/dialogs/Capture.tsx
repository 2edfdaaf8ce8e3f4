/** A new task, in one line. */
import { useState } from "preact/hooks";

import type { Agent } from "../api/agents";
import { post } from "../api/post";
import { Choice, type Option, plain } from "../components/Choice";
import { Glyph } from "../components/Icons";
import { type Schemas, useFetched } from "../panel/api";
import { Failure } from "../panel/parts";
import { notify, showDialog, useStore } from "../store";
import { Modal } from "./Modal";
import { REPEATS, Schedule, ZONE } from "./Schedule";

interface Lists {
  origins: Record<string, { felt_stores?: string[]; projects?: string[] } | undefined>;
}

const BLANK = { name: "", host: "", project: "", agent: "", effort: "", surface: "", expr: undefined as string | undefined };
const SURFACES: Option[] = [
  ["app", "App"],
  ["cli", "Terminal"],
];

/** Outlives the dialog, so that a stray Escape loses nothing and the next task starts from the same choices. */
let kept = BLANK;

/** A folder's own name, unless another has it too. */
function folders(paths: readonly string[]): Option[] {
  const leaf = (path: string) => path.split("/").at(-1) ?? path;
  return paths.map((path) => [path, paths.some((other) => other !== path && leaf(other) === leaf(path)) ? path : leaf(path)]);
}

export default function Capture() {
  const { daemon, peers } = useStore();
  const [form, setForm] = useState(kept);
  const [isSending, setSending] = useState(false);
  const [refusal, setRefusal] = useState<string>();
  const change = (fields: Partial<typeof form>) => {
    setForm((kept = { ...kept, ...fields }));
    setRefusal(undefined);
  };

  const origin = peers.find(({ host }) => host === form.host)?.host ?? daemon?.host ?? "";
  const lists = useFetched<Lists>("/felt-stores", {});
  const registry = useFetched<Agent[]>("/agents", { origin });
  const { felt_stores = [], projects = [] } = lists.value?.origins[origin] ?? {};
  const dirs = [...new Set([...felt_stores, ...projects])];
  const project = dirs.find((dir) => dir === form.project) ?? dirs[0];
  const agents = registry.value?.filter((agent) => !agent.problem) ?? [];
  const agent = agents.find(({ id }) => id === form.agent) ?? agents.find((agent) => agent.default) ?? agents[0];
  const base = agents.find(({ id }) => id === agent?.alias_of) ?? agent;
  const efforts = base?.effort_levels ?? [];
  const effort = efforts.find((level) => level === form.effort);
  const surface = base?.cli === "codex" ? form.surface || "app" : undefined;
  const { expr } = form;
  const name = form.name.trim();
  const isReady = name !== "" && project !== undefined && agent !== undefined && !isSending;

  const create = async (status: "open" | "active") => {
    if (!isReady) return;
    setSending(true);
    const schedule = expr === undefined ? undefined : { expr, tz: ZONE };
    const shuttle = { kind: schedule ? "standing" : "oneshot", schedule, project_dir: project, agent: agent.id, effort, surface };
    const outcome = await post("/fiber/create", { origin, name, id_from_name: true, frontmatter: { status, shuttle } });
    setSending(false);
    if (!outcome.ok) {
      setRefusal(outcome.reason);
      return;
    }
    change({ name: "", expr: undefined });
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
      </div>
      {expr !== undefined && <Schedule expr={expr} onChange={(expr) => change({ expr })} />}
      <Failure text={refusal ?? lists.failure ?? registry.failure ?? (lists.value && !project ? `${origin} has no project yet. Add a store in Settings.` : undefined)} />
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
