/** Who is running, and what they have claimed and found. */
import type { ComponentChildren } from "preact";

import { hashOf } from "../address";
import type { Schemas } from "../api/types";
import { once } from "../clicks";
import { RelativeTime } from "../components/Text";
import { act } from "../store";
import { Who } from "./Letters";
import { DECISIONS, ROSTER, useLive } from "./live";

const STATES: Record<string, [words: string, tone?: string] | undefined> = {
  working: ["Working", "good"],
  busy: ["Working", "good"],
  waiting: ["Waiting"],
  idle: ["Waiting"],
  attention: ["Needs you", "amiss"],
  limited: ["At its limit", "amiss"],
};

function List({ title, ifNone, children }: { title: string; ifNone: string; children: ComponentChildren[] | undefined }) {
  return (
    <section aria-label={title}>
      <h2>
        {title} <span>{children?.length || ""}</span>
      </h2>
      {children?.length === 0 ? <p>{ifNone}</p> : <ul>{children}</ul>}
    </section>
  );
}

function Agent({ origin, agent }: { origin: string; agent: Schemas["MeshAgent"] }) {
  const { address, harness, fiber, fiber_key, via, status } = agent;
  const [state, tone] = STATES[status.state ?? ""] ?? [];
  return (
    <li data-agent={agent.name}>
      <div>
        <b class="dot" data-tone={tone}>
          <Who origin={origin} address={address} />
        </b>
        <span class={tone === "amiss" ? tone : undefined}>{state}</span>
      </div>
      <p class="facts">
        <span>{status.model ?? harness}</span>
        {typeof status.context_usage === "number" && <span>{Math.round(status.context_usage * 100)}% of context</span>}
        {fiber && <a href={hashOf({ origin, fiber: fiber_key ?? fiber })}>{fiber}</a>}
        {!via && <span class="amiss">No way in</span>}
      </p>
    </li>
  );
}

export function Roster({ origin }: { origin: string }) {
  const agents = useLive<Schemas["Roster"]>("/mesh/agents", { origin }, ROSTER).value?.agents;
  const claims = useLive<Schemas["Claims"]>("/mesh/claims", { origin }, DECISIONS).value?.claims;
  const findings = useLive<Schemas["Findings"]>("/mesh/findings", { origin, limit: "20" }, DECISIONS).value?.findings;
  return (
    <aside class="roster" aria-label="Agents and their claims">
      <List title="Agents" ifNone="None is running. Workers join by themselves.">
        {agents?.map((agent) => <Agent key={agent.address} origin={origin} agent={agent} />)}
      </List>
      <List title="Claims" ifNone="Nothing is claimed.">
        {claims?.map(({ project, target, holder, scope, claimed_at }) => (
          <li key={`${project}/${target}`} data-claim={target}>
            <div>
              <b>{target}</b>
              <button aria-label={`Release ${target}`} onClick={once(() => act("It was not released", "/mesh/claims/release", { origin, project, target }))}>
                Release
              </button>
            </div>
            <p class="facts">
              <Who origin={origin} address={holder} />
              {scope && <span>{scope}</span>}
              <RelativeTime at={Date.parse(claimed_at)} />
            </p>
          </li>
        ))}
      </List>
      <List title="Findings" ifNone="Nothing has been found or handed off.">
        {findings?.map(({ target, by, at, severity, title, reference }, index) => (
          <li key={index} data-finding={target}>
            <div>
              <b>{title ?? `Handed off ${target}`}</b>
              <span>{severity}</span>
            </div>
            <p class="facts">
              <Who origin={origin} address={by} />
              {title && <span>{target}</span>}
              <span>{reference}</span>
              <RelativeTime at={at} />
            </p>
          </li>
        ))}
      </List>
    </aside>
  );
}
