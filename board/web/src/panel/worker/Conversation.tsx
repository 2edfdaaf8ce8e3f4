/** A session's transcript, read again while its worker runs. */
import { useState } from "preact/hooks";

import type { Opened } from "../../address";
import { url, useFetched } from "../../api/get";
import type { Row, Schemas } from "../../api/types";
import { Empty } from "../../components/Empty";
import { Failure } from "../../components/Failure";
import { Remarks } from "./Remarks";

const REFRESH_MS = 2_000;

export function Conversation({ opened: { origin, fiber }, row }: { opened: Opened; row: Row | undefined }) {
  const live = row?.runtime?.session_uuid;
  const ledger = useFetched<Schemas["SessionFeed"]>("/sessions/composite", { origin, uid: row?.fiber.id ?? fiber }, [live]);
  const starts = new Map(ledger.value?.records.filter(({ host }) => host === origin).map(({ session, at }) => [session, at]));
  const sessions = [...starts].sort(([, one], [, other]) => other - one);
  const [chosen, choose] = useState<string>();
  const session = chosen ?? live ?? sessions[0]?.[0];
  const everyMs = session === live ? REFRESH_MS : undefined;
  const dialogue = useFetched<Schemas["Dialogue"]>("/transcript/dialogue", session ? { origin, session } : undefined, [], everyMs);
  const links = useFetched<Schemas["Links"]>("/sessions/links", session ? { origin, host: origin, sessions: session } : undefined);
  const link = links.value?.links[0]?.url;
  if (!session) {
    if (!ledger.value) return <Failure text={ledger.failure} />;
    return <Empty text="No conversation yet. Claude Code, Codex, pi and OpenCode each keep one; other programs have only their terminal." />;
  }

  return (
    <>
      <div class="bar">
        <select aria-label="Session" value={session} onChange={(event) => choose(event.currentTarget.value)}>
          {live && !starts.has(live) && <option value={live}>Running now</option>}
          {sessions.map(([id, at]) => (
            <option key={id} value={id}>
              {id === live ? "Running now" : new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}
            </option>
          ))}
        </select>
        {link?.startsWith("https://") && (
          <a href={link} target="_blank" rel="noopener noreferrer">
            Open in Claude
          </a>
        )}
        {dialogue.value && (
          <a href={url("/transcript/raw", { origin, host: origin, session })} download={`${session}.jsonl`}>
            Download
          </a>
        )}
      </div>
      <Failure text={dialogue.failure} />
      <Remarks key={session} remarks={dialogue.value?.remarks ?? []}>
        {dialogue.value?.has_earlier && <Empty text="The beginning is left out here. The download has it all." />}
      </Remarks>
    </>
  );
}
