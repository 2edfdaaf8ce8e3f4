/** The review loop: what a task changed, what the user says of it, and how its merge goes. */
import { useState } from "preact/hooks";

import type { Opened } from "../../address";
import { about, useFetched } from "../../api/get";
import type { Row, Schemas } from "../../api/types";
import { Empty } from "../../components/Empty";
import { Failure } from "../../components/Failure";
import { Glyph } from "../../components/Icons";
import { Prose } from "../../components/Text";
import { notify } from "../../store";
import { count } from "../../vocabulary";
import { MERGE_STEPS, hasFailedToMerge, isMerging, partsOf } from "../../worktrees";
import { Tally } from "../parts";
import { Changes } from "./Changes";
import { type Comments, useComments } from "./comments";
import "./review.css";

const OUTPUT_EVERY_MS = 1_000;
const MOST_NAMED = 10;

export function Review({ opened, row, isAway }: { opened: Opened; row: Row; isAway: boolean }) {
  const { card, runtime } = row;
  const [refreshes, setRefreshes] = useState(0);
  const stage = card.worktree?.stage;
  // Not on every change of the row, as a diff runs git and a busy worker's row never rests.
  const causes = [card.column, stage, runtime?.started_at, runtime?.phase, refreshes, isAway];
  const diff = useFetched<Schemas["Diff"]>("/fiber/diff", about(opened), causes);
  const isPrinting = stage === "merge_checking" || stage === "worktree_setup";
  const review = useFetched<Schemas["ReviewState"]>("/fiber/review", about(opened), [...causes, card.comments], isPrinting ? OUTPUT_EVERY_MS : undefined);
  const comments = useComments(row, review.value);
  const { files = [], uncommitted = [] } = diff.value ?? {};
  const sum = (key: "insertions" | "deletions") => files.reduce((sum, file) => sum + file[key], 0);
  const unnamed = uncommitted.length - MOST_NAMED;

  return (
    <>
      <div class="scroll review" tabIndex={0} role="region" aria-label="Changes">
        <Merge row={row} printed={isPrinting ? review.value?.output : undefined} />
        {review.value?.feedback && (
          <details class="told">
            <summary>
              <Glyph name="more" />
              What its worker was told
            </summary>
            <p class="verbatim">{review.value.feedback}</p>
          </details>
        )}
        <Failure text={isAway ? undefined : (diff.failure ?? review.failure)} />
        {uncommitted.length > 0 && (
          <p class="why held" data-uncommitted>
            <Glyph name="held" />
            <span>
              Not committed, and so not shown: {uncommitted.slice(0, MOST_NAMED).join(", ")}
              {unnamed > 0 && ` and ${unnamed} more`}
            </span>
          </p>
        )}
        {diff.value && (
          <div class="sum">
            <b>{count(new Set(files.map(({ path }) => path)).size, "file")} changed</b>
            <Tally insertions={sum("insertions")} deletions={sum("deletions")} />
            {card.worktree?.branch && (
              <span class="branch">
                <Glyph name="branch" />
                {card.worktree.branch} → {card.worktree.target}
              </span>
            )}
            {runtime && <button onClick={() => setRefreshes(refreshes + 1)}>Refresh</button>}
          </div>
        )}
        {diff.value && <Changes files={files} comments={comments} />}
        {diff.value && files.length === 0 && <Empty text="What its workers commit will show here. Press a line’s number to comment on it." />}
      </div>
      <Failure text={comments.failure} />
      <Request row={row} comments={comments} isAway={isAway} />
    </>
  );
}

/** Where its worktree stands, unless that is merely ready. */
function Merge({ row, printed }: { row: Row; printed: string | undefined }) {
  const tree = row.card.worktree;
  if (!tree || tree.stage === "worktree_ready") return null;
  const isAmiss = hasFailedToMerge(row) || tree.stage === "worktree_failed";
  const reached = Object.keys(MERGE_STEPS).indexOf(tree.stage);
  const { words, output = printed } = partsOf(tree.text);
  return (
    <section class="merge" aria-label="Worktree" data-merge={tree.stage} data-amiss={isAmiss || undefined}>
      {isMerging(row) && (
        <ol>
          {Object.values(MERGE_STEPS).map((step, index) => (
            <li key={step} aria-current={index === reached ? "step" : undefined}>
              <Glyph name={index < reached ? "tempered" : index === reached ? "inFlight" : "drafts"} />
              {step}
            </li>
          ))}
        </ol>
      )}
      <p role="status">
        {!isMerging(row) && <Glyph name={isAmiss ? "held" : tree.merged ? "tempered" : "branch"} />}
        <span>
          {tree.merged && <Prose text={`Merged into \`${tree.target ?? ""}\` as \`${tree.merged.slice(0, 7)}\`. `} />}
          <Prose text={words} />
        </span>
      </p>
      {output && (
        <pre tabIndex={0}>
          <samp>{output}</samp>
        </pre>
      )}
    </section>
  );
}

function Request({ row, comments, isAway }: { row: Row; comments: Comments; isAway: boolean }) {
  const { toSend, message, isBusy } = comments;
  const isReady = (toSend > 0 || message.trim() !== "") && !isBusy && !isAway;
  const send = async () => {
    if (isReady && (await comments.requestChanges())) notify(false, "Changes requested", row.fiber.name, row.card.key);
  };
  return (
    <form
      class="reply request"
      onSubmit={(event) => {
        event.preventDefault();
        void send();
      }}
      onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit()}
    >
      <textarea
        aria-label="Message to the worker"
        placeholder={toSend > 0 ? "Add a message, if you like" : "Say what should change"}
        rows={1}
        value={message}
        readOnly={isBusy}
        onInput={({ currentTarget }) => comments.setMessage(currentTarget.value)}
      />
      <button class="primary" disabled={!isReady} aria-keyshortcuts="Control+Enter Meta+Enter">
        Request changes
      </button>
      <small>
        {toSend > 0 ? `Sends ${count(toSend, "comment")} to` : "Starts"} a fresh worker{row.runtime ? ", and stops the one that runs" : isMerging(row) ? ", and stops the merge" : ""}.
      </small>
    </form>
  );
}
