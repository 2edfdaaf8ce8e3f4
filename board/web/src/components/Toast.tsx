import { useEffect } from "preact/hooks";

import { once } from "../clicks";
import { undo } from "../moves";
import { type Notice, dismissNotice } from "../store";
import { Glyph } from "./Icons";
import { Prose } from "./Text";

const [SHOWN_MS, UNDOABLE_MS] = [3_000, 8_000];

/** Says how the last move went. A refusal stays until it is dismissed. */
export function Toast({ notice }: { notice: Notice | undefined }) {
  useEffect(() => {
    if (!notice || notice.isRefusal) return undefined;
    const timer = setTimeout(dismissNotice, notice.isUndoable ? UNDOABLE_MS : SHOWN_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div aria-live="polite">
      {notice && (
        <div key={notice.id} class="toast" data-notice={notice.isRefusal ? "refused" : "done"}>
          <Glyph name={notice.isRefusal ? "alert" : "tempered"} />
          <div>
            <b>{notice.title}</b>
            <p>
              <Prose text={notice.detail} />
            </p>
          </div>
          {notice.isUndoable && (
            <button title="Key: u" onClick={once(() => undo())}>
              Undo
            </button>
          )}
          <button class="quiet" aria-label="Dismiss" onClick={dismissNotice}>
            <Glyph name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
