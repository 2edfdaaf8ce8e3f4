/** The foot of an open card: its reply box and, on the Messages tab, what has been said. */
import { useState } from "preact/hooks";

import { type Opened, hashOf } from "../address";
import { about } from "../api/get";
import { post } from "../api/post";
import type { Row, Schemas } from "../api/types";
import { Empty } from "../components/Empty";
import { Failure } from "../components/Failure";
import { Composer } from "./Composer";
import { Letters, Mark } from "./Letters";
import { MAIL, isUnseen, useLive, useMarkSeen } from "./live";

export function CardMail({ opened, row }: { opened: Opened; row: Row }) {
  const { origin, fiber, tab } = opened;
  const [writes, setWrites] = useState(0);
  const { value, failure } = useLive<Schemas["Messages"]>("/fiber/messages", about(opened), MAIL, writes);
  const isOpen = tab === "messages";
  useMarkSeen(origin, isOpen ? value?.messages : undefined);
  // A thread that is in view takes a person's words as they are, and shows them itself.
  const isThread = tab === "conversation" && row.runtime?.surface === "app";

  const send = async (text: string, message_id: string) => {
    if (isThread) return post("/thread/reply", { ...about(opened), text });
    const outcome = await post("/mesh/messages", { origin, to: `fiber:${row.card.address}`, text, message_id });
    setWrites(writes + 1);
    // The original keeps no message for a task, and has only this way to a worker.
    const isUpstream = !outcome.ok && outcome.status === 404 && !value;
    return isUpstream && row.runtime ? post("/deliver", { ...about(opened), text }) : outcome;
  };
  const last = value?.messages.find(({ envelope }) => envelope.from === `operator@${origin}`);
  const unseen = value?.messages.filter((message) => isUnseen(message, origin)).length ?? 0;
  const key = `${origin}/${fiber}`;
  return (
    <>
      {isOpen && <Failure text={failure} />}
      {isOpen && (
        <Letters origin={origin} messages={value?.messages ?? []} implied={(to) => to.startsWith("fiber:")}>
          {value?.messages.length === 0 && <Empty text="Nothing has been said yet. A message goes to whoever works on this task, now or next, and starts no worker." />}
        </Letters>
      )}
      <Composer key={key} to={key} label="Reply" placeholder={row.runtime ? "Reply to the worker" : "Write to the next worker"} send={send}>
        {!isOpen && !isThread && (last !== undefined || unseen > 0) && (
          <p class="last" aria-live="polite">
            <a href={hashOf({ ...opened, tab: "messages" })} data-unseen={unseen || undefined}>
              {unseen > 0 ? `${unseen} new for you` : last?.envelope.content.body.slice(0, 200)}
            </a>
            {last && unseen === 0 && <Mark origin={origin} message={last} />}
          </p>
        )}
      </Composer>
    </>
  );
}
