/** A card, opened: its fiber and its workers. */
import { useLayoutEffect, useRef } from "preact/hooks";

import { type Opened, hashOf, open } from "../address";
import { about, useFetched } from "../api/get";
import type { Row, Schemas } from "../api/types";
import { once } from "../clicks";
import { Empty } from "../components/Empty";
import { Failure } from "../components/Failure";
import { Glyph } from "../components/Icons";
import { Toast } from "../components/Toast";
import { useLoaded } from "../loaded";
import { CardMail } from "../messages/CardMail";
import { useModal } from "../modal";
import { allows, move } from "../moves";
import { usualMoves } from "../offers";
import { columnOf } from "../resting";
import { useStore } from "../store";
import { COLUMNS, moveLabel } from "../vocabulary";
import { isMerging } from "../worktrees";
import { Files } from "./Files";
import { Overview } from "./Overview";
import { Review } from "./review/Review";
import { Conversation } from "./worker/Conversation";
import { Runs } from "./worker/Runs";
import { Thread } from "./worker/Thread";
import "./panel.css";
import "./overview.css";
import "./worker/worker.css";

const TABS = { "": "Overview", review: "Review", terminal: "Terminal", conversation: "Conversation", messages: "Messages", runs: "Runs", files: "Files" };

export function Panel({ opened }: { opened: Opened }) {
  const { daemon, rows, peers, notice, awaySince } = useStore();
  const isStale = peers.some((peer) => peer.host === opened.origin && peer.stale);
  // The daemon takes a host that it does not know to be its own, where another fiber may have this id.
  const isKnown = [daemon, ...peers].some((each) => each?.host === opened.origin);
  const dialog = useModal();
  const isNamed = ({ origin, card, fiber }: Row) => origin === opened.origin && (card.address === opened.fiber || fiber.id === opened.fiber || fiber.slug === opened.fiber);
  const named = [...rows.values()].filter((row) => row.card.address && isNamed(row));
  const row = named.find((row) => row.card.address === opened.fiber) ?? named[0];

  return (
    <dialog
      ref={dialog}
      class="panel"
      data-panel
      aria-labelledby="panel-title"
      onCancel={(event) => {
        event.preventDefault();
        open();
      }}
      onClose={(event) => event.currentTarget.isConnected && open()}
      onPointerDown={(event) => event.target === event.currentTarget && open()}
    >
      {isKnown ? (
        <Sheet key={`${opened.origin}/${opened.fiber}`} opened={opened} row={row} isAway={awaySince !== undefined} isStale={isStale} />
      ) : (
        <div class="sheet">
          <div class="head">
            <p class="crumbs">{opened.origin}</p>
            <Close />
            <h2 id="panel-title">{opened.fiber}</h2>
          </div>
          {daemon && <Failure text={`this board knows no host called ${opened.origin}`} />}
        </div>
      )}
      <Toast notice={notice} />
    </dialog>
  );
}

function Sheet({ opened, row, isAway, isStale }: { opened: Opened; row: Row | undefined; isAway: boolean; isStale: boolean }) {
  const title = useRef<HTMLHeadingElement>(null);
  const { value: text, failure } = useFetched<Schemas["FiberText"]>("/fiber/text", about(opened), [row, isAway, isStale, opened.tab]);
  // Finding relatives reads each of them, so an edit that leaves the links alone does not ask again.
  const links = text?.wording.body.match(/\[\[[^[\]\n]*|\]\([^()\n]*/g)?.join();
  const { value: relatives } = useFetched<Schemas["Relatives"]>("/fiber/relatives", text && about(opened), [text?.id, links]);
  useLayoutEffect(() => title.current?.focus(), []);
  const tab = opened.tab ?? "";
  const hasTab = (name: string) => name === tab || (name === "terminal" ? !!row?.runtime?.tmux_session : !!row || name === "" || name === "files");

  return (
    <div class="sheet">
      <div class="head">
        <nav class="crumbs" aria-label="Place in the tree">
          <span>{opened.origin}</span>
          {relatives?.ancestors.map(({ address, name }) => (
            <a key={address} href={hashOf({ origin: opened.origin, fiber: address })}>
              {name}
            </a>
          ))}
          <span>{text?.id.split("/").at(-1)}</span>
        </nav>
        <Close />
        <h2 id="panel-title" ref={title} tabIndex={-1}>
          {row?.fiber.name ?? (text?.wording.name || opened.fiber)}
        </h2>
        {row && <Standing row={row} />}
        <nav class="tabs" aria-label="Parts of the card">
          {Object.entries(TABS).map(([name, label]) => {
            const href = hashOf({ ...opened, tab: name, section: undefined });
            // Back leaves the card, whichever of its tabs were looked at.
            const onClick = (event: MouseEvent) => {
              if (event.ctrlKey || event.metaKey) return;
              event.preventDefault();
              location.replace(href);
            };
            return (
              hasTab(name) && (
                <a key={name} href={href} aria-current={name === tab ? "page" : undefined} onClick={onClick}>
                  {label}
                </a>
              )
            );
          })}
        </nav>
      </div>
      <Failure text={isAway || isStale ? `${isAway ? "the daemon" : "its host"} is out of reach, so this may be out of date` : failure} />
      {tab === "terminal" ? (
        <LiveTerminal opened={opened} row={row} />
      ) : tab === "conversation" && row?.runtime?.surface === "app" ? (
        <Thread key={row.runtime.started_at} opened={opened} link={row.runtime.desktop_link} />
      ) : tab === "conversation" ? (
        <Conversation opened={opened} row={row} />
      ) : tab === "review" && row ? (
        <Review opened={opened} row={row} isAway={isAway || isStale} />
      ) : tab === "runs" ? (
        <Runs opened={opened} row={row} />
      ) : tab === "files" ? (
        <Files opened={opened} row={row} report={text?.report_path} />
      ) : tab === "messages" && row ? null : (
        text && <Overview opened={opened} row={row} text={text} relatives={relatives} />
      )}
      {row && ["", "conversation", "messages"].includes(tab) && <CardMail opened={opened} row={row} />}
    </div>
  );
}

function Close() {
  return (
    <button class="quiet" aria-label="Close" aria-keyshortcuts="Escape" onClick={() => open()}>
      <Glyph name="close" />
    </button>
  );
}

function Standing({ row }: { row: Row }) {
  const { card, runtime } = row;
  return (
    <div class="standing">
      <p>
        <Glyph name={columnOf(row)} />
        {COLUMNS[columnOf(row)].title}
        {runtime && <span>{runtime.agent}</span>}
        {isMerging(row) && <span>Accepted, and being merged</span>}
      </p>
      {usualMoves(row).map((target) => (
        <button
          key={target}
          class={target === "tempered" ? "accept" : undefined}
          disabled={!allows(card.key, target)}
          onClick={once(() => move(card.key, target))}
        >
          {moveLabel(card.column, target)}
        </button>
      ))}
    </div>
  );
}

function LiveTerminal({ opened, row }: { opened: Opened; row: Row | undefined }) {
  const runtime = row?.runtime?.tmux_session ? row.runtime : undefined;
  const loaded = useLoaded(() => import("./worker/Terminal"), runtime !== undefined);
  if (!runtime) return <Empty text="No worker is in a terminal now. The next one will show here." />;
  if (loaded instanceof Error) return <Failure text={loaded.message} />;
  // The keyboard is taken for one worker, and not for its successor.
  return loaded ? <loaded.Terminal key={runtime.started_at} opened={opened} /> : null;
}
