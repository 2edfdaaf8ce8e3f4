/** The hosts of the mesh, how each is reached, and what waits for it. */
import { useState } from "preact/hooks";

import { useFetched } from "../api/get";
import { post } from "../api/post";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { RelativeTime } from "../components/Text";
import { act } from "../store";
import { count } from "../vocabulary";
import { Invite } from "./Invite";
import { ROUTES_EVERY_MS, RUNGS } from "./Way";
import "./members.css";

function tally(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([kind, amount]) => `${amount} ${kind.replaceAll("_", " ")}`)
    .join(", ");
}

function Member({ host, revoke }: { host: Schemas["HostStatus"]; revoke: () => Promise<void> }) {
  const { name, is_home, agents, route, rungs, outbox, held, heard_at, link_error, fingerprint } = host;
  const [step, setStep] = useState<"asking" | "revoking">();
  const confirm = async () => {
    setStep("revoking");
    await revoke();
    setStep(undefined);
  };
  return (
    <li data-member={name}>
      <div class="line">
        <b title={`Fingerprint ${fingerprint}`}>{name}</b>
        <span class="dot" data-route data-tone={route ? "good" : "amiss"}>
          {route ? `By ${RUNGS[route]}` : "Out of reach"}
        </span>
        {!is_home && (
          <button aria-label={`Revoke ${name}`} aria-expanded={!!step} onClick={() => setStep(step ? undefined : "asking")}>
            Revoke
          </button>
        )}
      </div>
      <p class="facts">
        {is_home && <span>Home</span>}
        <span>{count(agents, "agent")}</span>
        <span data-outbox>Outbox: {tally(outbox) || "empty"}</span>
        {held > 0 && <span>{held} held for an earlier one</span>}
        {typeof heard_at === "number" && (
          <span>
            Heard <RelativeTime at={heard_at} />
          </span>
        )}
      </p>
      <p class="facts">
        {rungs.map(({ rung, is_open, is_doubted }) => (
          <span key={rung} class="dot" data-tone={is_open ? (is_doubted ? "amiss" : "good") : undefined}>
            {RUNGS[rung]} {is_open ? (is_doubted ? "doubted" : "open") : "closed"}
          </span>
        ))}
      </p>
      <Failure text={link_error ? `no direct link: ${link_error}` : undefined} />
      {step && (
        <div class="line why">
          <span>Its mail will bounce and its claims will be freed. Only a new invite lets it back.</span>
          <button class="primary" disabled={step === "revoking"} onClick={() => void confirm()}>
            Cut {name} off
          </button>
        </div>
      )}
    </li>
  );
}

function Standing({ mesh }: { mesh: Schemas["HostsStatus"] }) {
  return (
    <dl>
      <dt>Home</dt>
      <dd>{mesh.home + (mesh.is_current ? "" : ", whose rooms and claims have yet to come")}</dd>
      <dt>Undecided</dt>
      <dd>{mesh.undecided || "Nothing"}</dd>
      <dt>Dropped</dt>
      <dd data-dropped>{tally(mesh.dropped) || "Nothing"}</dd>
      <dt>Revoked</dt>
      <dd data-revoked>{mesh.revoked.join(", ") || "No host"}</dd>
      <dt>Carriers</dt>
      <dd>
        {Object.keys(mesh.carriers).length === 0 && "None is set up"}
        {Object.entries(mesh.carriers).map(([rung, health]) => (
          <p key={rung} class="dot" data-carrier={rung} data-tone={health.state === "healthy" ? "good" : "amiss"}>
            {RUNGS[rung as Schemas["Rung"]]}: {health.state === "unhealthy" ? health.reason : health.state}
          </p>
        ))}
      </dd>
    </dl>
  );
}

export function Members({ origin }: { origin: string }) {
  const [writes, setWrites] = useState(0);
  const [revoked, setRevoked] = useState<Schemas["Revocation"]>();
  const [refusal, setRefusal] = useState<string>();
  const { value: mesh, failure } = useFetched<Schemas["HostsStatus"]>("/mesh/hosts", { origin }, [writes], ROUTES_EVERY_MS);
  const revoke = async (host: string) => {
    const outcome = await post("/mesh/revoke", { origin, host });
    setRevoked(outcome.ok ? (outcome.body as Schemas["Revocation"]) : undefined);
    setRefusal(outcome.ok ? undefined : outcome.reason);
    setWrites((count) => count + 1);
  };
  return (
    <section class="box talk" aria-labelledby="members-title">
      <div class="row">
        <h2 id="members-title">Hosts</h2>
        {mesh?.is_in_mesh && <button onClick={() => void act("The outbox was not tried again", "/mesh/reconcile", { origin })}>Retry the outbox</button>}
      </div>
      <div class="members">
        <Failure text={failure ?? mesh?.problem ?? undefined} />
        {mesh?.hosts.length === 0 && <p>No other host is in a mesh with {origin}.</p>}
        <ul>{mesh?.hosts.map((host) => <Member key={host.name} host={host} revoke={() => revoke(host.name)} />)}</ul>
        <Failure text={refusal} />
        {revoked && (
          <p class="why" role="status">
            Revoked {revoked.host}. {!revoked.is_confirmed && "The other members will cut it off only once the home answers. "}
            {revoked.remaining.map((access) => `But ${access}. `)}
          </p>
        )}
        {mesh?.is_in_mesh && <Standing mesh={mesh} />}
        <Invite origin={origin} />
      </div>
    </section>
  );
}
