/** The way that a message went between hosts. */
import { useFetched } from "../api/get";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";

/** No event tells of a route's health or of an attempt. */
export const ROUTES_EVERY_MS = 3_000;
export const RUNGS: Record<Schemas["Rung"], string> = { direct: "direct link", relay: "relay", nats: "NATS", syncthing: "Syncthing", git: "Git" };
const LEGS: Record<Schemas["Leg"], string> = { sent: "Sent to", refused: "Not taken for", stored: "Stored on", arrived: "Arrived from" };

export function Way({ origin, id }: { origin: string; id: string }) {
  const { value: trace, failure } = useFetched<Schemas["Trace"]>("/mesh/trace", { origin, id }, [], ROUTES_EVERY_MS);
  if (!trace) return <Failure text={failure} />;
  return (
    <ol class="way" aria-label="Its way">
      {trace.steps.map(({ at, host, leg, rung, note }, index) => (
        <li key={index}>
          <span>{((at - trace.created_at) / 1000).toLocaleString([], { minimumFractionDigits: 3, signDisplay: "always" })} s</span> {LEGS[leg]} {host} by {RUNGS[rung]}
          {note && ` (${note})`}
        </li>
      ))}
      {trace.awaited.length > 0 && <li>In the outbox for {trace.awaited.join(", ")}</li>}
      {trace.steps.length + trace.awaited.length === 0 && <li>No attempt is on record</li>}
    </ol>
  );
}
