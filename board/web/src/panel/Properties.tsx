/** A card's facts, beside its text. The agent, effort and schedule are changed in place, for the next run. */
import { useState } from "preact/hooks";

import type { Opened } from "../address";
import type { Agent } from "../api/agents";
import { useFetched } from "../api/get";
import { post } from "../api/post";
import type { Row, Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { Typed } from "../components/Typed";

interface Block {
  effort?: unknown;
  project_dir?: unknown;
  schedule?: { expr?: unknown; tz?: unknown; timezone?: unknown } | null;
  resolved?: { agent?: { id?: string } };
}

/** The block is as its author typed it, so a field may hold anything. */
const textOf = (value: unknown) => (typeof value === "string" ? value : "");

export function Properties({ opened: { origin, fiber }, row, wording }: { opened: Opened; row: Row | undefined; wording: Schemas["Wording"] }) {
  const block = (row?.fiber as { shuttle?: Block | null } | undefined)?.shuttle;
  const agents = useFetched<Agent[]>("/agents", block ? { origin } : undefined).value ?? [];
  const [failure, setFailure] = useState<string>();
  const [asked, setAsked] = useState<{ agent?: string; effort: string }>();
  const agent = asked?.agent ?? block?.resolved?.agent?.id ?? "";
  const effort = asked?.effort ?? textOf(block?.effort);
  const levelsOf = (id: string) => agents.find((each) => each.id === id)?.effort_levels ?? [];
  const [expr, tz] = [textOf(block?.schedule?.expr), textOf(block?.schedule?.tz ?? block?.schedule?.timezone)];
  const words = useFetched<Schemas["SchedulePreview"]>("/schedule", expr ? { expr, tz } : undefined).value?.words;
  const apply = async (verb: object) => {
    const outcome = await post("/lifecycle", { origin, fiber, ...verb });
    setFailure(outcome.ok ? undefined : outcome.reason);
  };
  const set = async (axes: NonNullable<typeof asked>) => {
    setAsked(axes);
    await apply({ action: "set-agent", ...axes });
    setAsked(undefined);
  };
  const choice = (name: string, value: string, values: string[], blank: string, onChoice: (value: string) => void) => (
    <div>
      <dt>{name}</dt>
      <dd>
        <select aria-label={name} value={value} onChange={(event) => onChoice(event.currentTarget.value)}>
          {[...new Set([...values, value])].map((each) => (
            <option key={each} value={each}>
              {each || blank}
            </option>
          ))}
        </select>
      </dd>
    </div>
  );
  const fact = (name: string, value: string, title?: string) =>
    value && (
      <div>
        <dt>{name}</dt>
        <dd title={title}>{value}</dd>
      </div>
    );
  const project = textOf(block?.project_dir);
  const agentIds = agents.map(({ id }) => id);
  return (
    <>
      <dl class="properties">
        {block && choice("Agent", agent, agentIds, "Choose one", (id) => void set({ agent: id, effort: levelsOf(id).includes(effort) ? effort : "" }))}
        {levelsOf(agent).length > 0 && choice("Effort", effort, ["", ...levelsOf(agent)], "Default", (level) => void set({ effort: level }))}
        {fact("Project", project.split("/").findLast(Boolean) ?? project, project)}
        {expr && (
          <div>
            <dt>
              <label for="schedule">Schedule</label>
            </dt>
            <dd data-schedule>
              <Typed id="schedule" value={expr} hint="A cron expression" onDone={(schedule) => void apply({ action: "reshape", schedule })} />
              {words && <small>{`${words} (${tz})`}</small>}
            </dd>
          </div>
        )}
        {fact("Due", wording.due)}
        {fact("Tags", wording.tags.join(", "))}
      </dl>
      <Failure text={failure} />
    </>
  );
}
