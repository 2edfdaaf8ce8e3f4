import { useLayoutEffect, useRef } from "preact/hooks";

import { once } from "../../clicks";
import { type Comment, type Comments, keyOf } from "./comments";

export function placeOf({ line, is_on_old_side }: Omit<Comment, "text">): string {
  return typeof line === "number" ? `${is_on_old_side ? "old line" : "line"} ${line}` : "the file";
}

/** Comments, and the boxes that they are written in. Those that are away from their line say which it was. */
export function Notes({ notes, comments, isAstray = false }: { notes: Comments["all"]; comments: Comments; isAstray?: boolean }) {
  return (
    <>
      {notes.map(({ comment, draft }) => (
        <div key={`${comment.id ?? ""} ${keyOf(comment)}`} class="note" data-comment={draft ? "draft" : "saved"}>
          {isAstray && typeof comment.line === "number" && <small>On {placeOf(comment)}, which is not shown</small>}
          {draft ? (
            <Composer draft={draft} comments={comments} />
          ) : (
            <>
              <p class="verbatim">{comment.text}</p>
              <div class="actions">
                <button onClick={() => comments.begin(comment)}>Edit</button>
                <button disabled={comments.isBusy} onClick={once(() => comments.save({ ...comment, text: "" }))}>
                  Delete
                </button>
              </div>
            </>
          )}
        </div>
      ))}
    </>
  );
}

function Composer({ draft, comments }: { draft: Comment; comments: Comments }) {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const [opener, file] = [document.activeElement, box.current?.closest("figure")];
    box.current?.focus();
    // The keyboard goes on from the line that it left.
    return () => {
      if (opener instanceof HTMLElement && file?.contains(opener) && box.current?.form?.contains(document.activeElement) !== false) opener.focus();
    };
  }, []);
  const isReady = draft.text.trim() !== "" && !comments.isBusy;
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (isReady) void comments.save(draft);
      }}
      onKeyDown={(event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
        if (event.key !== "Escape" || draft.text.trim()) return;
        event.preventDefault();
        comments.cancel(draft);
      }}
    >
      <textarea
        ref={box}
        aria-label={`Your comment on ${placeOf(draft)}`}
        placeholder="What should change here?"
        value={draft.text}
        readOnly={comments.isBusy}
        onInput={({ currentTarget }) => comments.write({ ...draft, text: currentTarget.value })}
      />
      <div class="actions">
        <button type="button" onClick={() => comments.cancel(draft)}>
          Cancel
        </button>
        <button class="primary" disabled={!isReady} aria-keyshortcuts="Control+Enter Meta+Enter">
          Save comment
        </button>
      </div>
    </form>
  );
}
