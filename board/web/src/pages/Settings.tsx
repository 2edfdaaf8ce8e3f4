/** Any host's stores, projects, agents, remotes and limits, and this browser's notifications. */
import { useState } from "preact/hooks";

import type { Agent } from "../api/agents";
import { useFetched } from "../api/get";
import type { Schemas } from "../api/types";
import { isNotifying, setNotifying } from "../attention";
import { Choice, plain } from "../components/Choice";
import { Failure } from "../components/Failure";
import { useHostChoice } from "../components/HostChoice";
import { Glyph } from "../components/Icons";
import { useStore } from "../store";
import { Adder, FileEditor, Group, Remove, useSettingsFile } from "./Group";
import { Limits } from "./Limits";
import "./pages.css";

const LISTS = {
  stores: {
    title: "Stores",
    about: "Folders whose tasks the daemon shows and runs. Adding one lets its armed tasks start.",
    route: "/felt-stores",
    field: "felt_stores",
  },
  projects: {
    title: "Projects",
    about: "More folders to offer for a new task. One that has no `.felt` is given one.",
    route: "/projects",
    field: "projects",
  },
};

function Folders({ origin, id }: { origin: string; id: keyof typeof LISTS }) {
  const { title, about, route, field } = LISTS[id];
  const file = useSettingsFile(origin, id);
  const dirs = file.value?.entries ?? [];
  const replace = (dirs: string[]) => file.write(route, { [field]: dirs, expected_digest: file.value?.digest ?? null });
  const add = ([path = ""]: string[]) => (id === "projects" ? file.write(route, { path }) : replace([...dirs, path]));
  return (
    <Group title={title} about={about}>
      <div class="box">
        {dirs.map((dir) => (
          <div key={dir} class="row">
            <b>{dir}</b>
            <Remove what={dir} onRemove={() => replace(dirs.filter((other) => other !== dir))} />
          </div>
        ))}
        {file.value && <Adder fields={{ Folder: "~/src/app" }} onAdd={add} />}
      </div>
      <FileEditor file={file} />
    </Group>
  );
}

function Agents({ origin }: { origin: string }) {
  const file = useSettingsFile(origin, "agents");
  const { value: agents = [] } = useFetched<Agent[]>("/agents", { origin }, [file.writes]);
  return (
    <Group title="Agents" about="What a task can be run with. Edit the file to add one.">
      <div class="box">
        {agents.map(({ id, cli, model, alias_of, effort_levels, default_effort = "", default_effort_source, problem, ...agent }) => (
          <div key={id} class="row" data-agent={id}>
            <b>
              {id}
              <small class={problem && "amiss"}>
                {problem ?? [agent.default && "Default", alias_of && `A preset of ${alias_of}`, cli, model].filter(Boolean).join(" · ")}
              </small>
            </b>
            {effort_levels && (
              <Choice
                label="Effort"
                value={default_effort_source ? default_effort : ""}
                options={[["", default_effort && !default_effort_source ? `Default (${default_effort})` : "Default"], ...plain(effort_levels)]}
                onChange={(effort) => void file.write("/agents/effort", { id, effort: effort || null })}
              />
            )}
          </div>
        ))}
      </div>
      <FileEditor file={file} />
    </Group>
  );
}

function Remotes({ origin }: { origin: string }) {
  const { peers } = useStore();
  const file = useSettingsFile(origin, "remotes");
  const { value: fleet } = useFetched<Schemas["Hosts"]>("/fleet", { origin }, [file.writes, peers]);
  const remotes = (fleet?.remotes ?? []) as { name?: string; url?: string; ssh?: string }[];
  const add = ([name, way = ""]: string[]) => file.write("/fleet/remotes", { name, [way.includes("://") ? "url" : "ssh"]: way });
  return (
    <Group title="Remotes" about="Only machines of your own, as they control each other fully. For ssh, also run `shuttle tunnels install`.">
      <div class="box">
        {remotes.map(({ name = "", url, ssh }) => (
          <div key={name} class="row">
            <b>
              {name}
              <small>{ssh ?? url}</small>
            </b>
            <Remove what={name} onRemove={() => file.write("/fleet/remotes", { name, remove: true })} />
          </div>
        ))}
        <Adder fields={{ "Host id": "Its host id", Address: "URL, or ssh destination" }} onAdd={add} />
      </div>
      <FileEditor file={file} />
    </Group>
  );
}

function Notifications() {
  const [{ isOn, refusal }, setState] = useState<{ isOn: boolean; refusal?: string }>({ isOn: isNotifying() });
  const toggle = () => setNotifying(!isOn).then((refusal) => setState({ isOn: isNotifying(), refusal }));
  return (
    <Group title="Notifications" about="For this browser, while the board is open in the background.">
      <div class="box">
        <div class="row">
          <b id="notify">Tell me when a worker needs me, or work awaits review</b>
          <button role="switch" aria-checked={isOn} aria-labelledby="notify" onClick={() => void toggle()} />
        </div>
      </div>
      <Failure text={refusal} />
    </Group>
  );
}

export default function Settings({ detail }: { detail: string }) {
  const { awaySince } = useStore();
  const { origin, menu } = useHostChoice("Settings of");
  if (!origin) return null;
  return (
    <div class="page">
      <div class="settings">
        <Notifications />
        {menu}
        <fieldset key={origin} disabled={awaySince !== undefined}>
          <Folders origin={origin} id="stores" />
          <Folders origin={origin} id="projects" />
          <Group title="Worktrees" about="Branches for tasks, with each project’s setup, check and merge.">
            <a class="box onward" href="#worktrees">
              Manage worktrees
              <Glyph name="forward" />
            </a>
          </Group>
          <Remotes origin={origin} />
          <Agents origin={origin} />
          <Limits origin={origin} section={detail} />
        </fieldset>
      </div>
    </div>
  );
}
