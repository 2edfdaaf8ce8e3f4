/** When the user left, if they have come back to a board that may have news. It is kept for each browser. */
import { useEffect, useState } from "preact/hooks";

import { keep, recall } from "./storage";

const [SEEN, LEFT] = ["seen-at", "left-at"];
const [ABSENCE_MS, NOTE_EVERY_MS] = [3_600_000, 10_000];
/** A board can be open all night, so only its user's own doings count. */
const SIGNS_OF_LIFE = ["pointermove", "pointerdown", "keydown", "focus"];

function noteReturn(): number | undefined {
  const [now, seen] = [Date.now(), Number(recall("localStorage", SEEN))];
  // What has not been read yet stays in.
  if (seen > 0 && now - seen >= ABSENCE_MS && !recall("localStorage", LEFT)) keep("localStorage", LEFT, String(seen));
  keep("localStorage", SEEN, String(now));
  return Number(recall("localStorage", LEFT)) || undefined;
}

export function useAbsence(): { leftAt: number | undefined; onRead: () => void } {
  const [leftAt, setLeftAt] = useState<number>();
  useEffect(() => {
    let notedAt = 0;
    const note = () => {
      if (document.hidden || Math.abs(Date.now() - notedAt) < NOTE_EVERY_MS) return;
      notedAt = Date.now();
      setLeftAt(noteReturn());
    };
    note();
    for (const sign of SIGNS_OF_LIFE) addEventListener(sign, note);
    return () => SIGNS_OF_LIFE.forEach((sign) => removeEventListener(sign, note));
  }, []);
  const onRead = () => {
    keep("localStorage", LEFT, null);
    setLeftAt(undefined);
  };
  return { leftAt, onRead };
}
