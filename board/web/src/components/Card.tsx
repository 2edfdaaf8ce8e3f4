import { memo } from "preact/compat";
import { useRef, useState } from "preact/hooks";

import type { LastRun, Row, Target } from "../api/types";
import { once } from "../clicks";
import { dueOf } from "../cycles";
import { dayName, localDay } from "../days";
import { keepFocusNear } from "../keys";
import { move } from "../moves";
import { offersFor, usualMoves } from "../offers";
import { columnOf, movesOf } from "../resting";
import { handleOf, toggle } from "../selection";
import { isUnfinished } from "../stacks";
import type { PendingMove } from "../store";
import { MOVES, count, moveLabel } from "../vocabulary";
import { Budget } from "./Budget";
import { Glyph } from "./Icons";
import { Prose, RelativeTime } from "./Text";
import { Why } from "./Why";

interface Props {
  row: Row;
  pending: PendingMove | undefined;
  isAway: boolean;
  /** The name of its host, in a fleet. */
  host: string | undefined;
  isStale: boolean;
  isSelected: boolean;
}

const PHASES: Record<string, string | undefined> = {
  working: "Working",
  waiting: "Waiting",
  attention: "Needs you",
  limited: "At its usage limit",
  stalled: "Stalled",
};

export const Card = memo(({ row, pending, isAway, host, isStale, isSelected }: Props) => {
  const { fiber, card, runtime } = row;
  const [isOpen, setOpen] = useState(false);
  const element = useRef<HTMLElement>(null);
  const id = fiber.slug ?? fiber.id;
  const usual = usualMoves(row);
  const due = isUnfinished(card.column) ? dueOf(row) : undefined;
  const phase = card.reason.code === "stalled" ? "stalled" : runtime?.phase;
  const crash = !pending && card.last_run?.ending === "crashed" && card.column === "inFlight" ? card.last_run : undefined;

  const button = (target: Target) => (
    <button
      key={target}
      class={target === "tempered" && usual.includes(target) ? "accept" : undefined}
      data-move={target}
      disabled={isAway || isStale}
      aria-keyshortcuts={MOVES[target].key}
      title={`Key: ${MOVES[target].key}`}
      onClick={once((event) => {
        if (event.detail === 0 && element.current) keepFocusNear(element.current);
        void move(card.key, target);
      })}
    >
      {moveLabel(card.column, target)}
    </button>
  );

  return (
    <article
      ref={element}
      class={isOpen ? "card open" : "card"}
      {...handleOf(row, isSelected, !!pending, () => setOpen(!isOpen))}
      data-card={id}
      data-reason={card.reason.code}
      data-stale={isStale || undefined}
    >
      <h3>
        <Prose text={fiber.outcome ?? fiber.name} />
      </h3>
      {(fiber.outcome ?? id !== fiber.name) && <p class="name">{fiber.outcome ? fiber.name : id}</p>}
      {!pending && <Why row={row} />}
      {!pending && runtime?.phase_reason && (
        <p class={runtime.phase === "working" ? "why" : "why held"} data-phase-reason>
          <Glyph name={runtime.phase === "attention" ? "held" : "scheduled"} />
          <span>{runtime.phase_reason.replace(/^./, (first) => first.toUpperCase())}</span>
        </p>
      )}
      {crash && (!runtime || isOpen) && <Crash run={crash} />}
      {card.budget && isUnfinished(card.column) && <Budget row={row} />}
      <footer>
        <p class="facts">
          {!pending && runtime && (
            <b class="worker" data-phase={phase ?? "running"}>
              {PHASES[phase ?? ""] ?? "Running"}
            </b>
          )}
          {crash && runtime && <span>Restarted</span>}
          {host !== undefined && <span data-host={row.origin}>{isStale ? `${host} (out of reach)` : host}</span>}
          {due && (columnOf(row) === "resting" ? <span>Until {dayName(due)}</span> : <span class={due <= localDay() ? "amiss" : undefined}>Due {dayName(due)}</span>)}
          {card.comments && isUnfinished(card.column) && <span class="amiss">{count(card.comments, "unsent comment")}</span>}
          {card.worktree?.branch && card.worktree.stage !== "worktree_removed" && (
            <span role="img" aria-label={`On the branch ${card.worktree.branch}`} title={card.worktree.branch}>
              <Glyph name="branch" />
            </span>
          )}
          {card.agent && <span>{card.agent}</span>}
          {card.since !== undefined && <RelativeTime at={pending?.at ?? card.since} />}
        </p>
        {!pending && usual.map(button)}
        <button class="quiet" data-more aria-label="More" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Glyph name="more" />
        </button>
      </footer>
      {isOpen && (
        <div class="more">
          <dl>
            <dt>File</dt>
            <dd>
              <code>{card.key}</code>
            </dd>
            {runtime && (
              <>
                <dt>Watch</dt>
                <dd>
                  <code>shuttle attach {shellWord(id)}</code>
                </dd>
              </>
            )}
            {fiber.tags && (
              <>
                <dt>Tags</dt>
                <dd>{fiber.tags.join(", ")}</dd>
              </>
            )}
          </dl>
          {!pending && (
            <div>
              {movesOf(row).filter((target) => !usual.includes(target)).map(button)}
              {offersFor([card.key]).filter(({ target }) => !target).map(({ label, key, run }) => (
                <button key={key} title={`Key: ${key}`} onClick={run}>
                  {label}
                </button>
              ))}
              <button title="Key: x" aria-pressed={isSelected} onClick={() => toggle(card.key)}>
                Select
              </button>
            </div>
          )}
        </div>
      )}
    </article>
  );
});

/** An id is a folder's name, so it may hold anything, and this is pasted into a shell. */
function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function Crash({ run }: { run: LastRun }) {
  const ending = run.exit_status === undefined ? "was killed" : `exited with status ${run.exit_status}`;
  return (
    <figure class="crash" data-crash>
      <figcaption>
        The last worker {ending}, <RelativeTime at={run.ended_at} />
      </figcaption>
      {run.output.trim() && (
        <pre>
          <samp>{run.output.trimEnd()}</samp>
        </pre>
      )}
    </figure>
  );
}
