import { useMemo, useState } from "preact/hooks";

import { useAddress } from "../address";
import type { Target } from "../api/types";
import { arrange } from "../arrange";
import { useAttention } from "../attention";
import { useStore } from "../store";
import { DESK, MOVES, VIEWS } from "../vocabulary";
import { Banners } from "./Banners";
import { Header } from "./Header";
import { Glyph } from "./Icons";
import { Lane } from "./Lane";
import { OnDemand } from "./OnDemand";
import { PanelSlot } from "./PanelSlot";
import { Strip } from "./Strip";

const SHELVES: readonly Target[] = ["resting", "pinned"];
const DOCKED: readonly Target[] = [...SHELVES, "composted", "tempered"];

export function App() {
  const { daemon, peers, rows, pending, awaySince, notice, dialog, today } = useStore();
  const address = useAddress();
  const view = VIEWS.find((view) => view.hash === address.view) ?? DESK;
  const [filter, setFilter] = useState("");
  const columns = useMemo(() => arrange({ rows, pending }, filter), [rows, pending, filter, today]);
  useAttention({ rows, daemon });

  const connection = awaySince !== undefined ? "away" : daemon ? "live" : "connecting";
  return (
    <div class="app" data-connection={connection}>
      <Header daemon={daemon} connection={connection} view={view} filter={filter} onFilter={setFilter} />
      <main>
        {/* The fleet's page says all that the banners do, host by host. */}
        {(view.page !== "fleet" || connection === "away") && <Banners daemon={daemon} peers={peers} awaySince={awaySince} />}
        {view.page && <OnDemand key={view.page} part={view.page} />}
        {view === DESK && <Strip pinned={columns.get("pinned")} resting={columns.get("resting")} />}
        <div class="lanes">
          {view.columns.map((column) => (
            <Lane
              key={column}
              column={column}
              cards={daemon && (columns.get(column) ?? [])}
              peers={peers}
              filter={filter}
              isAway={connection === "away"}
            />
          ))}
        </div>
      </main>
      <div class="dock" aria-hidden="true">
        {DOCKED.filter((target) => !view.columns.includes(target) || !SHELVES.includes(target)).map((target) => (
          <div key={target} data-drop={target}>
            <Glyph name={target} />
            {MOVES[target].label}
          </div>
        ))}
      </div>
      {dialog && <OnDemand key={dialog} part={dialog} />}
      <PanelSlot opened={address.opened} notice={notice} />
    </div>
  );
}
