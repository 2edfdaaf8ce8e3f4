/** Messages as a conversation, each with how far it has come. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { hashOf } from "../address";
import { Glyph, type GlyphName } from "../components/Icons";
import { Log } from "../components/Log";
import { RelativeTime } from "../components/Text";
import { Markdown } from "../panel/markdown/Markdown";
import { act, current } from "../store";
import type { Message } from "./live";
import { placeOf } from "./place";
import { Way } from "./Way";
import "./letters.css";

const LONGEST_UNFOLDED = 2_000;
const HOLDS: Record<string, string | undefined> = {
  draft_busy: "its terminal is in use",
  adapter_unavailable: "the agent cannot be reached yet",
  delivery_unconfirmed: "it was typed, and the agent did not react",
};

/** An address, short where it can be, as a link to its conversation or card. */
export function Who({ origin, address }: { origin: string; address: string }) {
  const name = address.endsWith(`@${origin}`) ? address.slice(0, -origin.length - 1) : address;
  if (name === "operator") return <span>You</span>;
  if (name.startsWith("#")) return <a href={placeOf(`room:${name.slice(1)}`)}>{name}</a>;
  if (!name.startsWith("fiber:")) return name === "transit" ? <span>shuttle</span> : <a href={placeOf(`agent:${address}`)}>{name}</a>;
  const fiber = name.slice("fiber:".length);
  const row = [...current().rows.values()].find((row) => row.origin === origin && (row.fiber.id === fiber || row.card.key === fiber));
  return <a href={hashOf({ origin, fiber, tab: "messages" })}>{row?.fiber.name ?? name}</a>;
}

export function Mark({ origin, message: { envelope, deliveries } }: { origin: string; message: Message }) {
  const stuck = deliveries.find(({ state }) => state === "dead") ?? deliveries.find(({ state }) => state === "queued");
  if (deliveries.length === 0) return null;
  const arrived = deliveries.filter(({ state }) => state !== "dead" && state !== "queued").length;
  const state = stuck?.state ?? "delivered";
  const [glyph, word]: [GlyphName, string] = !stuck ? ["tempered", "Delivered"] : state === "dead" ? ["alert", "Not delivered"] : ["scheduled", "Queued"];
  return (
    <span class="delivery" data-delivery={state}>
      <Glyph name={glyph} />
      <span>
        {word}
        {stuck && deliveries.length > 1 && ` for ${deliveries.length - arrived} of ${deliveries.length}`}
        {stuck?.reason && `: ${HOLDS[stuck.reason] ?? stuck.reason.replaceAll("_", " ")}`}
      </span>
      {state === "dead" && <button onClick={() => void act("It was not queued again", "/mesh/requeue", { origin, id: envelope.id })}>Try again</button>}
    </span>
  );
}

function Letter({ origin, message, implied }: { origin: string; message: Message; implied: Implied }) {
  const { from, to, created_at, content } = message.envelope;
  const [isWhole, setWhole] = useState(content.body.length <= LONGEST_UNFOLDED);
  const body = isWhole ? content.body : `${content.body.slice(0, LONGEST_UNFOLDED)}…`;
  const isOwn = from === `operator@${origin}`;
  const isToSelf = to === `operator@${origin}`;
  const hasTravelled = [from, to].some((address) => !address.startsWith("#") && !address.endsWith(`@${origin}`));
  const [isTraced, setTraced] = useState(false);
  return (
    <article class="letter" data-letter={isOwn ? "own" : "other"}>
      <p class="from">
        <b>
          <Who origin={origin} address={from} />
        </b>
        {content.label && (
          <span>
            as <bdi>“{content.label}”</bdi>, unverified
          </span>
        )}
        {!implied(to) && <span>to {isToSelf ? "you" : <Who origin={origin} address={to} />}</span>}
        {content.type !== "text" && <code>{content.type}</code>}
        <RelativeTime at={Date.parse(created_at)} />
        {hasTravelled && (
          <button aria-expanded={isTraced} onClick={() => setTraced(!isTraced)}>
            Trace
          </button>
        )}
      </p>
      <div class="said">
        {content.is_json ? <samp>{body}</samp> : <Markdown text={body} />}
        {!isWhole && <button onClick={() => setWhole(true)}>Show all</button>}
        {content.attachments.map(({ name, sha256, size }) => (
          <p key={name + sha256} class="attached">
            <Glyph name="note" />
            <bdi>{name}</bdi> {Math.ceil(size / 1000).toLocaleString()} kB
          </p>
        ))}
      </div>
      {(!isToSelf || message.deliveries[0]?.state === "dead") && <Mark origin={origin} message={message} />}
      {isTraced && <Way origin={origin} id={message.envelope.id} />}
    </article>
  );
}

/** Whether a recipient goes without saying. */
type Implied = (to: string) => boolean;

interface Props {
  origin: string;
  /** Newest first. */
  messages: readonly Message[];
  implied: Implied;
  children?: ComponentChildren;
}

export function Letters({ origin, messages, implied, children }: Props) {
  return (
    <Log label="Messages" kind="letters">
      {children}
      {[...messages].reverse().map((message) => (
        <Letter key={message.envelope.id} origin={origin} message={message} implied={implied} />
      ))}
    </Log>
  );
}
