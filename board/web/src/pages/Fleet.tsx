/** Every host: its health, the work that it holds, and its supervision tree. */
import { hashOf } from "../address";
import { useFetched } from "../api/get";
import type { Row, Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { Prose, RelativeTime } from "../components/Text";
import { releaseQuarantine, useStore } from "../store";
import { count } from "../vocabulary";
import { Tree } from "./Tree";
import "../styles/forms.css";
import "./pages.css";

const EVERY_MS = 5_000;
const MOST_HELD = 8;

interface HostProps {
  origin: string;
  display: string;
  health: string;
  isInReach: boolean;
  hasTree: boolean;
  facts: Schemas["HostFacts"] | undefined;
  workers: number;
  found: string;
  heardAt?: number;
  problems: readonly string[];
  quarantined: number;
  held: readonly Row[];
}

function Host({ origin, display, health, isInReach, hasTree, facts, workers, found, heardAt, problems, quarantined, held }: HostProps) {
  const { mix_vsn: version } = (facts?.build ?? {}) as { mix_vsn?: string };
  return (
    <section class="box host" aria-label={display} data-fleet-host={origin}>
      <div class="row">
        <h2>{display}</h2>
        <span class="dot" data-health data-tone={isInReach ? "good" : "amiss"}>
          {health}
        </span>
      </div>
      <div class="body">
        <p class="facts">
          <span>{facts?.max_workers ? `${workers} of ${facts.max_workers} workers` : count(workers, "worker")}</span>
          <span>{found}</span>
          {version && <span>Version {version}</span>}
          {heardAt !== undefined && (
            <span>
              Last heard <RelativeTime at={heardAt} />
            </span>
          )}
        </p>
        {problems.map((problem) => (
          <Failure key={problem} text={problem} />
        ))}
      </div>
      <div class="body" data-held>
        <div class="title">
          <h3>{held.length > 0 ? `${count(held.length, "task")} held` : "Nothing is held"}</h3>
          {quarantined > 0 && (
            <button class="primary" disabled={!isInReach} onClick={() => void releaseQuarantine(origin)}>
              Release {quarantined}
            </button>
          )}
        </div>
        {held.slice(0, MOST_HELD).map(({ card, fiber }) => (
          <a key={card.key} class="held-task" href={card.address ? hashOf({ origin, fiber: card.address }) : "#desk"}>
            <b>{fiber.name}</b>
            <Prose text={card.reason.text} />
          </a>
        ))}
        {held.length > MOST_HELD && <p>And {held.length - MOST_HELD} more, under In flight on the desk.</p>}
      </div>
      {isInReach && hasTree && (
        <div class="body">
          <h3>Supervision tree</h3>
          <Tree origin={origin} />
        </div>
      )}
    </section>
  );
}

export default function Fleet() {
  const { daemon, peers, rows, awaySince } = useStore();
  const { value: fleet } = useFetched<Schemas["Hosts"]>("/fleet", {}, [peers], EVERY_MS);
  if (!daemon) return null;
  const isLive = awaySince === undefined;
  const holds = [...rows.values()].filter(({ card }) => card.reason.is_hold);
  const heldOn = (host: string) => holds.filter(({ origin }) => origin === host);
  return (
    <div class="page">
      <div class="hosts">
        <Host
          origin={daemon.host}
          display={daemon.host}
          health={isLive ? "Up" : "Away"}
          isInReach={isLive}
          hasTree
          facts={fleet}
          workers={daemon.workers}
          found="This host"
          problems={daemon.problems}
          quarantined={daemon.quarantine?.held ?? 0}
          held={heldOn(daemon.host)}
        />
        {peers.map((peer) => {
          const remote = fleet?.remotes.find(({ name }) => name === peer.host);
          const isPolled = remote?.health.link === "polled";
          return (
            <Host
              key={peer.host}
              origin={peer.host}
              display={peer.display}
              health={!isLive ? "Unknown" : peer.stale ? "Out of reach" : isPolled ? "Polled" : "Linked"}
              isInReach={isLive && !peer.stale}
              hasTree={remote !== undefined && !isPolled}
              facts={remote}
              workers={peer.workers}
              found={remote?.source === "discovered" ? "Found on the tailnet" : "Configured"}
              heardAt={peer.heard_at}
              problems={peer.error ? [peer.error] : []}
              quarantined={peer.quarantined}
              held={heldOn(peer.host)}
            />
          );
        })}
        {peers.length === 0 && (
          <p class="empty">
            Other machines appear here, and their tasks on the desk. Run <code>shuttle up</code> on one, and add it under
            Remotes in <a href="#settings">Settings</a>.
          </p>
        )}
      </div>
    </div>
  );
}
