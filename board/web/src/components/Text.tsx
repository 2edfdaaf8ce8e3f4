import { useEffect, useState } from "preact/hooks";

/** Plain text, with what stands between backticks set as code. Nothing else is markup. */
export function Prose({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

const MINUTE_MS = 60_000;
const UNITS = [
  ["y", 365 * 24 * 60 * MINUTE_MS],
  ["d", 24 * 60 * MINUTE_MS],
  ["h", 60 * MINUTE_MS],
  ["m", MINUTE_MS],
  ["s", 1_000],
] as const;

export function span(ms: number): string | undefined {
  const unit = UNITS.find(([, length]) => ms >= length);
  return unit && `${Math.floor(ms / unit[1])}${unit[0]}`;
}

/** How long ago `at` was or, if it `isDue`, how long until it comes. It keeps itself true. */
export function RelativeTime({ at, isDue = false }: { at: number; isDue?: boolean }) {
  const [, redraw] = useState(0);
  const age = Date.now() - at;
  useEffect(() => {
    const isCountingDown = isDue && age < 0 && age > -2 * MINUTE_MS;
    const timer = setTimeout(() => redraw(Date.now()), isCountingDown ? 1_000 : MINUTE_MS / 2);
    return () => clearTimeout(timer);
  });
  const past = age < MINUTE_MS ? "just now" : `${span(age) ?? ""} ago`;
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} onPointerEnter={(event) => (event.currentTarget.title = date.toLocaleString())}>
      {isDue ? `in ${span(-age) ?? "a moment"}` : past}
    </time>
  );
}
