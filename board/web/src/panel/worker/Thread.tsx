/** An app worker's thread as it streams, with what it asks. */
import { useEffect, useState } from "preact/hooks";

import type { Opened } from "../../address";
import { about, url } from "../../api/get";
import { post } from "../../api/post";
import { follow } from "../../api/stream";
import { once } from "../../clicks";
import { Empty } from "../../components/Empty";
import { Failure } from "../../components/Failure";
import { type Items, type ThreadEvent, type Turn, itemsOf, remarksOf, withEvent } from "./items";
import { Remarks } from "./Remarks";

interface Standing {
  phase: string;
  detail: string | null;
  approvals: { id: string; summary: string; request: { method: string } }[];
}

type Message = { type: "alive" } | (Standing & ({ type: "snapshot"; turns: Turn[] } | { type: "event"; event: ThreadEvent }));

const DECISIONS = { decline: "Decline", acceptForSession: "Allow for this session", accept: "Allow" };
const PHASES: Record<string, string | undefined> = { working: "Working…", waiting: "Waiting for you", attention: "Needs you", limited: "At its usage limit" };

export function Thread({ opened, link }: { opened: Opened; link: string | undefined }) {
  const [items, setItems] = useState<Items>(new Map());
  const [standing, setStanding] = useState<Standing>();
  const [failure, setFailure] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  useEffect(() => {
    const onMessage = (data: string | ArrayBuffer) => {
      const message = JSON.parse(data as string) as Message;
      if (message.type === "alive") return;
      setStanding(message);
      setItems((items) => (message.type === "snapshot" ? itemsOf(message.turns) : withEvent(items, message.event)));
    };
    return follow(url("/thread/stream", about(opened)), onMessage, () => setStanding(undefined)).close;
  }, []);

  const ask = async (route: string, body: object) => {
    setBusy(true);
    const outcome = await post(route, { ...about(opened), ...body });
    setBusy(false);
    setFailure(outcome.ok ? undefined : outcome.reason);
  };
  return (
    <>
      <div class="bar">
        <p role="status">{standing ? PHASES[standing.phase] : "Connecting…"}</p>
        {link?.startsWith("codex://") && <a href={link}>Open in Codex</a>}
        {standing?.phase === "working" && <button onClick={() => void ask("/thread/interrupt", {})}>Interrupt</button>}
      </div>
      <Remarks remarks={[...items.values()].flatMap(remarksOf)} />
      {standing?.approvals.map(({ id, summary, request }) => (
        <div key={id} class="approval" data-approval>
          {/* As it is, since the backticks that would mark code may be part of the command. */}
          <samp>{summary}</samp>
          {!request.method.endsWith("/requestApproval") && <Empty text="It needs more than a yes or a no. Answer in Codex, or with `shuttle attach`." />}
          <div class="actions" hidden={!request.method.endsWith("/requestApproval")}>
            {Object.entries(DECISIONS).map(([decision, label]) => (
              <button
                key={decision}
                class={decision === "accept" ? "primary" : undefined}
                disabled={isBusy}
                onClick={once(() => ask("/thread/approve", { approval_id: id, decision }))}
              >
                {label}
              </button>
            ))}
          </div>
        </div>
      ))}
      <Failure text={failure ?? (standing?.approvals.length === 0 ? (standing.detail ?? undefined) : undefined)} />
    </>
  );
}
