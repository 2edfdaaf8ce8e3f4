import { useState } from "preact/hooks";

import { type Outcome, post } from "../api/post";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";

/** Makes the command that lets one host join. */
export function Invite({ origin }: { origin: string }) {
  const [url, setUrl] = useState("");
  const [outcome, setOutcome] = useState<Outcome>();
  const submit = async (event: Event) => {
    event.preventDefault();
    setOutcome(await post("/mesh/invite", { origin, url: url.trim() }));
  };
  const invite = outcome?.ok ? (outcome.body as Schemas["Invite"]) : undefined;
  return (
    <form onSubmit={(event) => void submit(event)}>
      <h3>Add a host</h3>
      <p>
        One in your fleet needs only <code>shuttle mesh join {origin}</code>. Any other needs an invite.
      </p>
      <div class="line">
        <input class="field" type="url" aria-label="URL of this host's ingress" placeholder="Ingress URL (optional)" value={url} onInput={(event) => setUrl(event.currentTarget.value)} />
        <button>Make an invite</button>
      </div>
      <Failure text={outcome?.ok === false ? outcome.reason : undefined} />
      <div role="status">
        {invite && (
          <>
            <p>Run this on one other host, before {new Date(invite.expires_at).toLocaleTimeString([], { timeStyle: "short" })}:</p>
            <samp class="why" data-invite>
              {invite.command}
            </samp>
          </>
        )}
      </div>
    </form>
  );
}
