/** What a host's agents say to each other and to you. Its address ends in a place: `inbox`, `room:NAME` and so on. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { Query } from "../api/get";
import { post } from "../api/post";
import type { Schemas } from "../api/types";
import { Empty } from "../components/Empty";
import { Failure } from "../components/Failure";
import { useHostChoice } from "../components/HostChoice";
import { Glyph, type GlyphName } from "../components/Icons";
import { act } from "../store";
import { count } from "../vocabulary";
import { Composer } from "./Composer";
import { Letters } from "./Letters";
import { COUNTS, MAIL, ROOMS, useLive, useMarkSeen } from "./live";
import { Members } from "./Members";
import { placeOf } from "./place";
import { Roster } from "./Roster";
import "../pages/pages.css";
import "./messages.css";

const PAGE = 100;
const MOST = 500;

interface Place {
  title: string;
  ifNone: string;
  /** It shows the messages that match either. */
  queries: [Query, Query?];
  /** Who its box writes to. */
  to?: string;
  /** Looking at it is reading your mail. */
  isRead?: boolean;
}

function placeAt(detail: string): Place {
  const name = detail.slice(detail.indexOf(":") + 1);
  if (detail.startsWith("room:")) return { title: `#${name}`, ifNone: "No posts yet.", queries: [{ to: `#${name}` }], to: `#${name}`, isRead: true };
  if (detail.startsWith("agent:")) return { title: name, ifNone: "It has sent and been sent nothing yet.", queries: [{ to: name }, { from: name }], to: name, isRead: true };
  if (detail === "inbox") return { title: "Inbox", ifNone: "What agents send to `operator` comes here.", queries: [{ to: "operator" }], isRead: true };
  if (detail === "dead") return { title: "Dead letters", ifNone: "None. A message that cannot be delivered waits here, for you to try again.", queries: [{ state: "dead" }] };
  return { title: "Everything", ifNone: "No messages yet. Reply on any card, pick an agent, or try `shuttle message`.", queries: [{}] };
}

function Conversation({ origin, place }: { origin: string; place: Place }) {
  const { queries, to } = place;
  const [limit, setLimit] = useState(PAGE);
  const [writes, setWrites] = useState(0);
  const paged = (query: Query | undefined) => query && { ...query, origin, limit: String(limit) };
  const first = useLive<Schemas["Messages"]>("/mesh/messages", paged(queries[0]), MAIL, writes);
  const second = useLive<Schemas["Messages"]>("/mesh/messages", paged(queries[1]), MAIL, writes);
  const byPlace = new Map([first, second].flatMap(({ value }) => value?.messages ?? []).map((message) => [message.n, message]));
  const messages = [...byPlace.values()].sort((one, other) => other.n - one.n).slice(0, limit);
  useMarkSeen(origin, place.isRead ? messages : undefined);
  const send = (text: string, message_id: string) => post("/mesh/messages", { origin, to, text, message_id }).finally(() => setWrites(writes + 1));
  return (
    <>
      <Failure text={first.failure} />
      <Letters origin={origin} messages={messages} implied={(address) => address === to}>
        {first.value && messages.length === 0 && <Empty text={place.ifNone} />}
        {messages.length === limit && (limit < MOST ? <button onClick={() => setLimit(MOST)}>Show earlier</button> : <Empty text={`Only the last ${MOST} are shown.`} />)}
      </Letters>
      {to && <Composer to={`${origin}:${to}`} label="Message" placeholder={`Write to ${to}`} send={send} />}
    </>
  );
}

function NewRoom({ origin }: { origin: string }) {
  const [name, setName] = useState("");
  const create = async (event: Event) => {
    event.preventDefault();
    const room = name.trim().replace(/^#/, "");
    if (!room || !(await act("The room was not made", "/mesh/rooms", { origin, name: room }))) return;
    setName("");
    location.hash = placeOf(`room:${room}`);
  };
  return (
    <form onSubmit={(event) => void create(event)}>
      <Glyph name="add" />
      <input aria-label="New room" placeholder="New room" autocapitalize="none" value={name} onInput={(event) => setName(event.currentTarget.value)} />
    </form>
  );
}

function Host({ origin, detail, children }: { origin: string; detail: string; children: ComponentChildren }) {
  const [writes, setWrites] = useState(0);
  const status = useLive<Schemas["MeshSummary"]>("/mesh/status", { origin }, COUNTS, writes).value;
  const rooms = useLive<Schemas["Rooms"]>("/mesh/rooms", { origin }, ROOMS).value?.rooms;
  const unseen = useLive<Schemas["Messages"]>("/mesh/messages", { origin, to: "operator", state: "queued" }, MAIL).value?.messages.length;
  const link = (to: string, glyph: GlyphName, title: string, amount?: number) => (
    <a key={to} href={placeOf(to)} data-place={to} aria-current={to === detail ? "page" : undefined}>
      <Glyph name={glyph} />
      <span>{title}</span>
      {!!amount && <b>{amount}</b>}
    </a>
  );
  const place = placeAt(detail);
  const room = rooms?.find(({ name }) => detail === `room:${name}`);
  const pause = async () => {
    await act("Delivery was not changed", "/mesh/pause", { origin, is_paused: !status?.is_paused });
    setWrites(writes + 1);
  };
  return (
    <div class="messages" data-showing={detail === "agents" ? "agents" : "letters"}>
      <nav class="places" aria-label="Places">
        {children}
        {link("", "message", "Everything")}
        {link("inbox", "inbox", "Inbox", unseen)}
        {link("agents", "hosts", "Agents")}
        {link("dead", "away", "Dead letters", status?.dead)}
        {link("hosts", "plug", "Hosts")}
        <h2>Rooms</h2>
        {rooms?.map(({ name }) => link(`room:${name}`, "room", name))}
        <NewRoom origin={origin} />
      </nav>
      {detail === "hosts" ? (
        <Members key={origin} origin={origin} />
      ) : (
        <section class="box talk" aria-labelledby="talk-title">
          <div class="row">
            <h2 id="talk-title">
              {place.title}
              {room && <small title={room.members.join("\n")}>{count(room.members.length, "member") + (room.policy === "invite" ? ", by invitation" : "")}</small>}
            </h2>
            {status && (
              <button class={status.is_paused ? "primary" : undefined} onClick={() => void pause()}>
                {status.is_paused ? "Resume delivery" : "Pause delivery"}
              </button>
            )}
          </div>
          {status?.is_paused && <Failure text="delivery is paused. Messages are accepted, and wait" />}
          <Conversation key={`${origin} ${detail}`} origin={origin} place={place} />
        </section>
      )}
      <Roster origin={origin} />
    </div>
  );
}

export default function Messages({ detail }: { detail: string }) {
  const { origin, menu } = useHostChoice("Host");
  if (!origin) return null;
  return (
    <Host origin={origin} detail={detail}>
      {menu}
    </Host>
  );
}
