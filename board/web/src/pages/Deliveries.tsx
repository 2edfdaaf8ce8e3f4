/** A connector's ledger: each event, how far it has come, and what became of its reply. */
import { useState } from "preact/hooks";

import { useFetched } from "../api/get";
import type { Schemas } from "../api/types";
import { once } from "../clicks";
import { Failure } from "../components/Failure";
import { RelativeTime } from "../components/Text";
import { act } from "../store";

const [AT_FIRST, MOST] = [50, 500];

const STATES: Record<string, [word: string, tone?: string] | undefined> = {
  queued: ["Queued"],
  delivered: ["Delivered"],
  read: ["Read"],
  replied: ["Answered", "good"],
  handled: ["Handled", "good"],
  dead: ["Undeliverable", "amiss"],
  pending: ["Posting"],
  posted: ["Posted", "good"],
  failed: ["Not posted", "amiss"],
};

function State({ state }: { state: string }) {
  const [word, tone] = STATES[state] ?? [state];
  return <span class="dot" data-tone={tone}>{word}</span>;
}

export function Deliveries({ origin, name, everyMs }: { origin: string; name: string; everyMs: number }) {
  const [limit, setLimit] = useState(AT_FIRST);
  const [retries, setRetries] = useState(0);
  const { value, failure } = useFetched<Schemas["ConnectorDelivery"][]>("/connectors/deliveries", { origin, name, limit: String(limit) }, [retries], everyMs);
  const retry = async (id: string) => {
    await act("The reply was not posted", "/connectors/retry", { origin, id });
    setRetries((retries) => retries + 1);
  };
  return (
    <section aria-label="Deliveries">
      <h3>Deliveries</h3>
      <Failure text={failure} />
      {value && (
        <div class="box">
          {value.length === 0 && <p class="none">No event yet. Each will be listed here, with how far it has come and the agent’s reply.</p>}
          {value.map(({ id, at, user, conversation, preview, state, reply }) => (
            <div key={id} class="entry" data-event={state}>
              <b>{user ?? conversation}</b>
              <small>
                <RelativeTime at={at} />
                <State state={state} />
              </small>
              <p>{preview}</p>
              {reply && (
                <div class="entry" data-posting={reply.state}>
                  <b>{reply.agent}</b>
                  <small>
                    <RelativeTime at={reply.at} />
                    <State state={reply.state} />
                  </small>
                  <p>{reply.preview}</p>
                  {reply.state !== "posted" && (
                    <footer>
                      <span>{reply.error}</span>
                      {reply.state === "failed" && <button onClick={once(() => retry(id))}>Post again</button>}
                    </footer>
                  )}
                </div>
              )}
            </div>
          ))}
        </div>
      )}
      {value?.length === AT_FIRST && limit < MOST && <button class="further" onClick={() => setLimit(MOST)}>Show the last {MOST}</button>}
    </section>
  );
}
