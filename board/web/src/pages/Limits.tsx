/** What bounds a host that is left alone: its caps, hours, budget and prices, and the command that tells of it. */
import { useEffect, useState } from "preact/hooks";

import { get, url, useFetched } from "../api/get";
import { post } from "../api/post";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { Adder, Group, Remove } from "./Group";
import "./limits.css";

type Keys = Schemas["LimitKeys"];
type MapKey = "max_workers_per_project" | "max_workers_per_agent" | "prices";

interface Field {
  title: string;
  about: string;
  hint: string;
  isText?: boolean;
}

const OTHERS = "*";
const RATES = { input: "Input", output: "Output", cache_read: "Cache read", cache_write: "Cache write" };

const FIELDS = {
  max_workers: { title: "Workers at once", about: "On the whole host", hint: "Default" },
  hours: { title: "Hours", about: "When workers may start, as in 22:00-07:00, in the host’s zone", hint: "Any", isText: true },
  daily_budget: { title: "Daily budget", about: "Any part of: 20M tokens, 8h, 40 runs", hint: "No limit", isText: true },
  max_in_review: { title: "Review pause", about: "No new task starts while this many await review", hint: "Never" },
  idle_after: { title: "Idle after", about: "A worker that has waited this long for you gives up its slot", hint: "Default", isText: true },
  max_idle_workers: { title: "Idle workers", about: "How many may give up their slots", hint: "Default" },
  stall_after: { title: "Stalled after", about: "A worker that is silent this long in mid-turn is flagged", hint: "Default", isText: true },
} satisfies Partial<Record<keyof Keys, Field>>;

/** What is no number goes as it was typed, for the daemon to refuse. NaN would be sent as null, which lifts the limit. */
function numberIn(text: string): number | string {
  return /^\d{0,15}\.?\d{1,15}$/.test(text) ? Number(text) : text;
}

/** One host's limits. `write` gives the daemon's reason if it refuses. */
function useLimits(origin: string) {
  const [writes, setWrites] = useState(0);
  const { value, failure } = useFetched<Schemas["HostLimits"]>("/limits", { origin }, [writes]);
  const write = async (key: keyof Keys, value: unknown) => {
    const outcome = await post("/limits", { origin, limits: { [key]: value } });
    setWrites((writes) => writes + 1);
    // The row that shows it says which file and key it is about.
    return outcome.ok ? undefined : outcome.reason.replace(new RegExp(`^.*?: "${key}": `), "");
  };
  // A map is written whole, so it is read afresh, to keep what another has added since.
  const writeEntry = async (key: MapKey, name: string, entry: unknown) => {
    const { value, failure } = await get<Schemas["HostLimits"]>(url("/limits", { origin }), AbortSignal.timeout(30_000));
    if (!value) return failure;
    const entries = Object.entries<unknown>({ ...value.limits[key], [name]: entry }).filter(([, entry]) => entry !== null);
    return write(key, entries.length > 0 ? Object.fromEntries(entries) : null);
  };
  const keys = value && { ...value.limits, daily_budget: value.limits.daily_budget?.replace(/(?<=\d)(000){1,2} tokens/, (end) => `${end.startsWith("000000") ? "M" : "k"} tokens`) };
  return { keys, failure, write, writeEntry };
}

type HostLimits = ReturnType<typeof useLimits>;

/** One value, saved by Enter or its button. An empty one is null. */
function Limit({ field, value, onSave }: { field: Field; value: string | number | null | undefined; onSave: (value: unknown) => Promise<string | undefined> }) {
  const { title, about, hint, isText } = field;
  const [typed, type] = useState<string>();
  const [refusal, setRefusal] = useState<string>();
  const saved = String(value ?? "");
  const save = async (text: string) => {
    const refusal = await onSave(text === "" ? null : isText ? text : numberIn(text));
    setRefusal(refusal);
    if (!refusal) type((now) => (now === typed ? undefined : now));
  };
  return (
    <form
      class="row limit"
      onSubmit={(event) => {
        event.preventDefault();
        if (typed !== undefined) void save(typed.trim());
      }}
    >
      <b>
        {title}
        <small>{about}</small>
      </b>
      <input class="field" aria-label={title} placeholder={hint} inputMode={isText ? "text" : "numeric"} spellcheck={false} autocapitalize="off" value={typed ?? saved} onInput={(event) => type(event.currentTarget.value)} />
      {typed !== undefined && (typed !== saved || refusal) && <button class="primary" aria-label={`Save ${title}`}>Save</button>}
      <Failure text={refusal} />
    </form>
  );
}

/** The writes of a map's rows, with why the last was refused. */
function useEntries({ writeEntry }: HostLimits, key: MapKey) {
  const [refusal, setRefusal] = useState<string>();
  const set = async (name: string, entry: unknown) => {
    const refusal = await writeEntry(key, name, entry);
    setRefusal(refusal);
    return !refusal;
  };
  return { set, refusal };
}

function Caps({ limits, id, noun, hint }: { limits: HostLimits; id: Exclude<MapKey, "prices">; noun: string; hint: string }) {
  const { set, refusal } = useEntries(limits, id);
  const { [OTHERS]: others, ...named } = limits.keys?.[id] ?? {};
  const row = (name: string, field: Field, most: number | undefined) => <Limit key={name} field={field} value={most} onSave={(most) => limits.writeEntry(id, name, most)} />;
  return (
    <>
      <div class="box" data-caps={noun}>
        {row(OTHERS, { title: `Workers for each ${noun}`, about: "Unless it has a cap of its own below", hint: "No limit" }, others)}
        {Object.entries(named).map(([name, most]) => row(name, { title: name, about: "Empty it to remove this cap", hint: "No limit" }, most))}
        <Adder fields={{ [`The ${noun} to cap`]: hint, [`Workers for that ${noun}`]: "Workers" }} onAdd={([name = "", most = ""]) => set(name, numberIn(most))} />
      </div>
      <Failure text={refusal} />
    </>
  );
}

function Prices({ limits }: { limits: HostLimits }) {
  const { set, refusal } = useEntries(limits, "prices");
  const add = ([agent = "", ...rates]: string[]) => set(agent, Object.fromEntries(Object.keys(RATES).flatMap((kind, index) => (rates[index] ? [[kind, numberIn(rates[index])]] : []))));
  return (
    <Group id="prices" title="Prices" about="What a million tokens cost you, in your own currency. Usage shows money only from these. A cache price that is left out is that of input.">
      <div class="box prices">
        {Object.entries(limits.keys?.prices ?? {}).map(([agent, price]) => (
          <div key={agent} class="row" data-price={agent}>
            <b>
              {agent}
              <small>{Object.entries(RATES).flatMap(([kind, title]) => (kind in price ? `${title} ${price[kind] ?? ""}` : [])).join(" · ")}</small>
            </b>
            <Remove what={`the price of ${agent}`} onRemove={() => set(agent, null)} />
          </div>
        ))}
        <Adder fields={{ Agent: "Agent", ...Object.fromEntries(Object.values(RATES).map((title) => [title, title])) }} required={3} onAdd={add} />
      </div>
      <Failure text={refusal} />
    </Group>
  );
}

/** `section` is the id of a group to go to. */
export function Limits({ origin, section }: { origin: string; section: string }) {
  const limits = useLimits(origin);
  const { keys, failure, write } = limits;
  useEffect(() => document.getElementById(section)?.scrollIntoView(), [section, !keys]);
  const rows = (...ids: (keyof typeof FIELDS)[]) => ids.map((id) => <Limit key={id} field={FIELDS[id]} value={keys?.[id]} onSave={(value) => write(id, value)} />);
  const command = { title: "Command", about: `It runs as you on ${origin}. For pipes or quotes, set it there with “shuttle limits”. By default, it cannot be changed through the tailnet or a proxy`, hint: "None", isText: true };
  return (
    <>
      <Group id="limits" title="Limits" about={`What bounds ${origin} while you are away. Only the budget stops a worker that has started.`}>
        {keys && (
          <>
            <div class="box">{rows("daily_budget", "hours", "max_in_review", "max_workers")}</div>
            <Caps limits={limits} id="max_workers_per_project" noun="project" hint="~/src/app" />
            <Caps limits={limits} id="max_workers_per_agent" noun="agent" hint="An agent’s id" />
            <div class="box">{rows("idle_after", "max_idle_workers", "stall_after")}</div>
          </>
        )}
        <Failure text={failure} />
      </Group>
      {keys && (
        <>
          <Prices limits={limits} />
          <Group title="Notification command" about="Run by bash when a task finishes, fails, is delayed or needs a decision, with the event as JSON on stdin.">
            <div class="box shell">
              <Limit field={command} value={keys.notify_command} onSave={(value) => write("notify_command", value)} />
            </div>
          </Group>
        </>
      )}
    </>
  );
}
