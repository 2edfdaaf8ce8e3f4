import { useLayoutEffect, useMemo } from "preact/hooks";

import { useAddress } from "../address";
import { arrange, order } from "../arrange";
import { useAttention } from "../attention";
import { select, selectOnlyAmong } from "../selection";
import { useStore } from "../store";
import { DESK, VIEWS } from "../views";
import { count } from "../vocabulary";
import { Banners } from "./Banners";
import { Dock } from "./Dock";
import { Header } from "./Header";
import { Glyph } from "./Icons";
import { Lane } from "./Lane";
import { OnDemand } from "./OnDemand";
import { PanelSlot } from "./PanelSlot";
import { ReturnSlot } from "./ReturnSlot";
import { Selection } from "./Selection";
import { Strip } from "./Strip";
import { Toolbar } from "./Toolbar";

const DIALOGS = {
  capture: () => import("../dialogs/Capture"),
  palette: () => import("../dialogs/Palette"),
  day: () => import("../dialogs/RestUntil"),
  stack: () => import("../dialogs/StackUnder"),
};

export function App() {
  const { daemon, peers, rows, pending, awaySince, isOutdated, notice, dialog, today, filter, selected } = useStore();
  const address = useAddress();
  const view = VIEWS.find((view) => view.hash === address.view) ?? DESK;
  const ordered = useMemo(() => order({ rows, pending }), [rows, pending, today]);
  const columns = useMemo(() => arrange(ordered, filter), [ordered, filter]);
  useAttention({ rows, daemon, awaySince });
  useLayoutEffect(() => select([]), [view]);
  useLayoutEffect(() => {
    if (selected.size === 0 || !view.columns) return;
    selectOnlyAmong([...view.columns, ...(view === DESK ? (["pinned"] as const) : [])].flatMap((column) => columns.get(column) ?? []));
  }, [columns]);
  // A phone shows one column at a time, so the desk opens on the one that needs the user.
  useLayoutEffect(() => {
    const isAsked = columns.get("inFlight")?.some(({ row }) => row.runtime?.phase === "attention");
    const first = view === DESK && (isAsked ? "inFlight" : columns.has("awaitingReview") && "awaitingReview");
    document.querySelector(first ? `[data-column=${first}]` : "[data-column]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [view, !daemon]);

  const connection = awaySince !== undefined ? "away" : daemon ? "live" : "connecting";
  const resting = (columns.get("resting")?.length ?? 0) + (columns.get("scheduled")?.length ?? 0);
  const worktrees = useMemo(() => ordered.filter(({ row: { card } }) => card.worktree?.path && card.worktree.stage !== "worktree_removed").length, [ordered]);
  return (
    <div class="app" data-connection={connection}>
      <Header daemon={daemon} connection={connection} view={view} />
      <main>
        {/* The fleet's page says all that the banners do, host by host. */}
        {(view.hash !== "#fleet" || connection === "away" || isOutdated) && <Banners daemon={daemon} peers={peers} awaySince={awaySince} isOutdated={isOutdated} />}
        <ReturnSlot isShown={view === DESK} />
        {view.isFiltered && (
          <Toolbar rows={rows} filter={filter}>
            {view === DESK && resting > 0 && (
              <a href="#resting">
                <Glyph name="resting" />
                {resting} resting
              </a>
            )}
            {view === DESK && worktrees > 0 && (
              <a href="#worktrees">
                <Glyph name="branch" />
                {count(worktrees, "worktree")}
              </a>
            )}
            {view === DESK && (
              <a href="#digest">
                <Glyph name="morning" />
                Digest
              </a>
            )}
          </Toolbar>
        )}
        {view.page && <OnDemand key={view.hash} load={view.page} detail={address.detail} />}
        {view === DESK && <Strip pinned={columns.get("pinned")} cycles={columns.get("cycles")} selected={selected} />}
        <div class="lanes">
          {view.columns?.map((column) => (
            <Lane key={column} column={column} cards={daemon && (columns.get(column) ?? [])} peers={peers} filter={filter} selected={selected} isAway={connection === "away"} />
          ))}
        </div>
      </main>
      <Selection keys={[...selected]} />
      <Dock view={view} today={today} />
      {dialog && <OnDemand key={dialog.name} load={DIALOGS[dialog.name]} />}
      <PanelSlot opened={address.opened} notice={notice} />
    </div>
  );
}
