import { useFetched } from "../api/get";
import { Failure } from "../components/Failure";
import { RelativeTime } from "../components/Text";
import { count } from "../vocabulary";

const EVERY_MS = 1_000;

interface Actor {
  name: string;
  path: string;
  strategy: string | null;
  state: string;
  restarts: number;
  last_failure: { reason: string; at_ms: number } | null;
  children: Actor[];
}

function Branch({ actor }: { actor: Actor }) {
  const { name, path, strategy, state, restarts, last_failure, children } = actor;
  return (
    <li>
      <div data-actor={path} data-state={state}>
        <b class="dot" data-tone={state === "running" ? "good" : state === "stopped" ? undefined : "amiss"}>
          {name}
        </b>
        {strategy && <span>{strategy.replaceAll("_", " ")}</span>}
        {state !== "running" && <span>{state}</span>}
        {restarts > 0 && <span class="amiss">{count(restarts, "restart")}</span>}
        {last_failure && (
          <p>
            Last failed <RelativeTime at={last_failure.at_ms} />: <samp>{last_failure.reason}</samp>
          </p>
        )}
      </div>
      {children.length > 0 && (
        <ul>
          {children.map((child) => (
            <Branch key={child.path} actor={child} />
          ))}
        </ul>
      )}
    </li>
  );
}

/** One daemon's supervision tree. */
export function Tree({ origin }: { origin: string }) {
  const { value, failure } = useFetched<Actor | null>("/tree", { origin }, [], EVERY_MS);
  if (failure) return <Failure text={`${origin} gave no tree: ${failure}`} />;
  return <ul class="tree">{value && <Branch actor={value} />}</ul>;
}
