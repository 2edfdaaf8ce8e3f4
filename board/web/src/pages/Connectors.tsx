/** The fleet's connectors: how each is, what to do if it is unwell, and what it has delivered. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { useFleet } from "../api/fleet";
import type { Schemas } from "../api/types";
import { once } from "../clicks";
import { Glyph } from "../components/Icons";
import { Lesson, Silent } from "../components/Report";
import { Prose, RelativeTime } from "../components/Text";
import { act, useStore } from "../store";
import { Deliveries } from "./Deliveries";
import "./connectors.css";

const EVERY_MS = 3_000;

type Connector = Schemas["ConnectorStatus"] & { key: string; origin: string; ingress: Schemas["IngressStatus"] };

interface Health {
  word: string;
  tone?: "good" | "amiss";
  cause?: string;
  remedy?: string;
}

const KINDS: Record<string, string | undefined> = { mattermost: "Mattermost", telegram: "Telegram", gmail: "Gmail", kaneo: "Kaneo", webhook: "Signed webhook" };

function healthOf({ host, state, last_error, takes_webhooks, ingress, remedy: given }: Connector): Health {
  const remedy = given ?? undefined;
  const fault = (word: string, cause = last_error?.message): Health => ({ word, tone: "amiss", cause, remedy });
  if (state === "stopped") return fault("Stopped");
  if (state === "misconfigured") return fault("Misconfigured");
  if (state === "failing") return fault("Failing");
  if (state === "paused") return { word: "Paused", remedy };
  if (state === "elsewhere") return { word: "Elsewhere", remedy: `It runs on ${host}, which has not told this board of it.` };
  if (takes_webhooks && ingress.error) return { ...fault("Unreachable", ingress.error), remedy: `No webhook reaches it until that is mended on ${host}.` };
  if (takes_webhooks && !ingress.listen) return fault("Unreachable", "The ingress is off, so no webhook reaches this connector");
  return state === "running" ? { word: "Running", tone: "good" } : { word: state === "starting" ? "Starting" : "Down" };
}

function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  if (!children) return null;
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

const ago = (at: number | null | undefined) => typeof at === "number" && <RelativeTime at={at} />;
const incident = (it: Schemas["Incident"] | null | undefined) => it && <><Prose text={it.message} /> <small>{ago(it.at)}</small></>;

function Detail({ connector, isInReach, onChange }: { connector: Connector; isInReach: boolean; onChange: () => void }) {
  const { origin, name, state, to, allow, ingress, last_error } = connector;
  const { word, tone, cause, remedy } = healthOf(connector);
  const isLastError = cause !== undefined && cause === last_error?.message;
  const pause = async (paused: boolean) => {
    await act(`${name} was not ${paused ? "paused" : "resumed"}`, "/connectors/pause", { origin, name, paused });
    onChange();
  };
  const button = (label: string, paused: boolean) => (
    <button class={label === "Resume" ? "primary" : undefined} disabled={!isInReach} onClick={once(() => pause(paused))}>
      {label}
    </button>
  );
  return (
    <section aria-label={name}>
      <div class="box">
        <div class="row">
          <h3>{name}</h3>
          <span class="dot" data-health data-tone={tone}>{word}</span>
          {state === "stopped" && button("Try again", false)}
          {state !== "elsewhere" && button(state === "paused" ? "Resume" : "Pause", state !== "paused")}
        </div>
        <div class="about">
          {remedy && (
            <div class={cause ? "why held" : "why"} data-remedy>
              <Glyph name={cause ? "alert" : "held"} />
              <div>
                {cause && <p><b><Prose text={cause} /></b> {isLastError && ago(last_error.at)}</p>}
                <Prose text={remedy} />
              </div>
            </div>
          )}
          <dl>
            <Fact name="Delivers to">{connector.start ? `${to}, and starts it` : to}</Fact>
            <Fact name="Accepts">{allow.join(", ") || (connector.kind === "webhook" && "Whoever has its secret")}</Fact>
            <Fact name="Account">{connector.kind !== "webhook" && connector.account}</Fact>
            <Fact name="Listens at">{connector.takes_webhooks && ingress.is_listening && `/ingest/${name} on ${ingress.listen ?? ""}`}</Fact>
            <Fact name="Notices go to">{connector.notify}</Fact>
            <Fact name="Last poll">{ago(connector.last_poll_at)}</Fact>
            <Fact name="Last event">{ago(connector.last_event_at)}</Fact>
            <Fact name="Last post">{ago(connector.last_post_at)}</Fact>
            <Fact name="Last turned away">{incident(connector.last_refused)}</Fact>
            <Fact name="Last error">{!isLastError && incident(last_error)}</Fact>
          </dl>
        </div>
      </div>
      {state !== "elsewhere" && isInReach && <Deliveries origin={origin} name={name} everyMs={EVERY_MS} />}
    </section>
  );
}

export default function Connectors({ detail }: { detail: string }) {
  const { awaySince } = useStore();
  const [changes, setChanges] = useState(0);
  const answers = useFleet<Schemas["ConnectorList"]>("/connectors", {}, changes, EVERY_MS);
  const listed = answers.heard.flatMap(([origin, { connectors, ingress }]) => connectors.map((each): Connector => ({ ...each, key: `${each.host}:${each.name}`, origin, ingress })));
  // A copy of connectors.json names the other hosts' too, and their own word is better.
  const connectors = listed.filter((each) => each === (listed.find(({ key, state }) => key === each.key && state !== "elsewhere") ?? listed.find(({ key }) => key === each.key)));
  const chosen = connectors.find(({ key }) => key === detail) ?? (detail && !answers.isKnown ? undefined : connectors[0]);
  return (
    <div class="page report connectors" aria-busy={!answers.isKnown}>
      <div class="period">
        <h2>Connectors</h2>
        {chosen && <p><code>shuttle connector add</code> sets up another</p>}
      </div>
      <Silent answers={answers} lack="Connectors" />
      {chosen && (
        <div class="split">
          <nav class="box" aria-label="Connectors">
            {connectors.map((each) => {
              const { word, tone } = healthOf(each);
              return (
                <a key={each.key} class="entry" href={`#connectors:${each.key}`} aria-current={each === chosen ? "page" : undefined} data-connector={each.name}>
                  <b>{each.name}</b>
                  <small><span class="dot" data-tone={tone}>{word}</span></small>
                  <p>{[KINDS[each.kind] ?? each.kind, answers.hasPeers && each.host].filter(Boolean).join(" · ")}</p>
                </a>
              );
            })}
          </nav>
          <Detail key={chosen.key} connector={chosen} isInReach={awaySince === undefined && answers.silent.every(([host]) => host !== chosen.origin)} onChange={() => setChanges((changes) => changes + 1)} />
        </div>
      )}
      {!chosen && answers.isKnown && answers.heard.length > 0 && (
        <Lesson glyph="plug" title="No connector yet" command="shuttle connector add telegram phone --to fiber:triage --allow YOUR_ID">
          A connector brings messages from Telegram, Mattermost, Gmail, Kaneo or a signed webhook to an agent, and posts its answer in the same thread. Add one in a terminal, so that its
          credentials stay out of the browser:
        </Lesson>
      )}
    </div>
  );
}
