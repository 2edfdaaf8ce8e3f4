import { useRef } from "preact/hooks";

import type { Daemon } from "../api/types";
import { showDialog } from "../store";
import { MOVES, TARGETS, VIEWS, type View } from "../vocabulary";
import { Glyph } from "./Icons";

interface Props {
  daemon: Daemon | undefined;
  connection: "connecting" | "live" | "away";
  view: View;
  filter: string;
  onFilter: (filter: string) => void;
}

const KEYS = [
  ["New task", "c"],
  ["Commands and search", "Ctrl K"],
  ["Move between cards", "↑ ↓ ← →"],
  ["Open a card", "Enter"],
  ["Close it", "Esc"],
  ...TARGETS.map((target) => [MOVES[target].help, MOVES[target].key] as const),
  ["Filter", "/"],
  ["This list", "?"],
] as const;

export function Header({ daemon, connection, view, filter, onFilter }: Props) {
  const help = useRef<HTMLDialogElement>(null);
  const working = daemon && `${daemon.workers} of ${daemon.max_workers} workers`;
  return (
    <header class="top">
      <h1>
        <img src="/icon.svg" alt="" width={22} height={22} />
        shuttle
      </h1>
      <nav aria-label="Views">
        {VIEWS.filter((each) => !each.isAside || each === view).map((each) => (
          <a key={each.hash} href={each.hash} aria-current={each === view ? "page" : undefined}>
            {each.title}
          </a>
        ))}
      </nav>
      <p class="presence">
        {daemon && <b>{daemon.host}</b>}
        <span>{{ connecting: "Connecting", live: working, away: "Away" }[connection]}</span>
      </p>
      <label class="filter" data-unused={view.page}>
        <Glyph name="search" />
        <input
          data-filter
          type="search"
          placeholder="Filter"
          aria-label="Filter cards"
          value={filter}
          onInput={(event) => onFilter(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === "Escape") onFilter("");
            if (event.key === "Escape" || event.key === "Enter") event.currentTarget.blur();
          }}
        />
        <kbd aria-hidden="true">/</kbd>
      </label>
      <button class="quiet" aria-label="Commands" title="Commands (Ctrl K)" onClick={() => showDialog("palette")}>
        <Glyph name="command" />
      </button>
      <button class="quiet keys" aria-label="Keyboard shortcuts" onClick={() => help.current?.showModal()}>
        <Glyph name="keyboard" />
      </button>
      <button class="primary new" aria-label="New task" aria-keyshortcuts="c" title="Key: c" onClick={() => showDialog("capture")}>
        <Glyph name="add" />
        <span>New task</span>
      </button>
      <dialog data-help ref={help} aria-labelledby="help-title">
        <form method="dialog">
          <h2 id="help-title">Keyboard shortcuts</h2>
          <button class="quiet" aria-label="Close">
            <Glyph name="close" />
          </button>
        </form>
        <dl>
          {KEYS.map(([action, keys]) => (
            <div key={action}>
              <dt>{action}</dt>
              <dd>
                {keys.split(" ").map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dd>
            </div>
          ))}
        </dl>
      </dialog>
    </header>
  );
}
