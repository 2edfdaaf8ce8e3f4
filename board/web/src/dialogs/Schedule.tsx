import { useFetched } from "../api/get";
import type { Schemas } from "../api/types";
import type { Option } from "../components/Choice";
import { Glyph } from "../components/Icons";

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Each is a cron expression to start from. */
export const REPEATS: readonly Option[] = [
  ["", "Never"],
  ["0 * * * *", "Hourly"],
  ["0 9 * * *", "Daily"],
  ["0 9 * * mon-fri", "Weekdays"],
  ["0 9 * * mon", "Weekly"],
  ["0 9 1 * *", "Monthly"],
];

const RUN = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** A cron expression, and what the daemon makes of it. */
export function Schedule({ expr, onChange }: { expr: string; onChange: (expr: string) => void }) {
  const { value, failure } = useFetched<Schemas["SchedulePreview"]>("/schedule", { expr, tz: ZONE });
  return (
    <div class="schedule">
      <Glyph name="scheduled" />
      <div role="status" data-schedule>
        {value && <b>{value.words}</b>}
        {value && <p>{value.next.length > 0 ? `Next: ${value.next.map((at) => RUN.format(at)).join(" · ")} (${ZONE})` : "That date never comes."}</p>}
        {failure && <p class="amiss">{failure}</p>}
      </div>
      <input class="field" aria-label="Cron expression" value={expr} spellcheck={false} onInput={(event) => onChange(event.currentTarget.value)} />
    </div>
  );
}
