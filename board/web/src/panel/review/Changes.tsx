/** A diff, file by file, with any comments under their lines. */
import { Fragment } from "preact";
import { memo } from "preact/compat";
import { useMemo, useState } from "preact/hooks";

import type { Schemas } from "../../api/types";
import { Glyph } from "../../components/Icons";
import { count } from "../../vocabulary";
import { Tally, visible } from "../parts";
import { type Comments, keyOf, spotOf } from "./comments";
import { Notes, placeOf } from "./Notes";
import "./changes.css";

type File = Schemas["FileDiff"];
type Line = Schemas["DiffLine"];

/** So many lines are drawn at first, and so many more at each press, so that a long diff never holds the page up. */
const LINES_AT_A_TIME = 400;
const FILES_AT_A_TIME = 100;
const OMISSIONS = { binary: "It is binary, or over 1 MiB.", too_large: "It has too many changes to show here." };

const linesOf = (file: File) => file.hunks.flatMap(({ lines }) => lines);

/** Without `comments` it is only for reading. */
export function Changes({ files, comments }: { files: File[]; comments?: Comments }) {
  const [limit, setLimit] = useState(FILES_AT_A_TIME);
  // A file may come once for each commit. The daemon reads a comment's line in the last that has it.
  const homes = useMemo(() => new Map(files.flatMap((file) => [undefined, ...linesOf(file)].map((line) => [keyOf(spotOf(file.path, line)), file] as const))), [files]);
  const homeOf = ({ comment }: Comments["all"][number]) => homes.get(keyOf(comment)) ?? homes.get(keyOf({ path: comment.path }));
  const all = comments?.all ?? [];
  const astray = all.filter((note) => !homeOf(note));
  let drawn = 0;
  return (
    <>
      {files.map((file, index) => {
        const notes = all.filter((note) => homeOf(note) === file);
        const isEarly = drawn < LINES_AT_A_TIME;
        drawn += file.insertions + file.deletions;
        return (index < limit || notes.length > 0) && <Changed key={`${file.commit ?? ""} ${file.path}`} {...{ file, homes, notes, comments, isEarly }} />;
      })}
      {files.length > limit && <button onClick={() => setLimit(limit + FILES_AT_A_TIME)}>{count(files.length - limit, "more file")}</button>}
      {[...new Set(astray.map(({ comment }) => comment.path))].map((path) => (
        <figure key={path} class="diff">
          <figcaption>{path} is no longer in the diff</figcaption>
          {comments && <Notes notes={astray.filter(({ comment }) => comment.path === path)} comments={comments} isAstray />}
        </figure>
      ))}
    </>
  );
}

interface Props {
  file: File;
  homes: ReadonlyMap<string, File>;
  notes: Comments["all"];
  comments: Comments | undefined;
  isEarly: boolean;
}

function Changed({ file, homes, notes, comments, isEarly }: Props) {
  const [chosen, setOpen] = useState<boolean>();
  const [limit, setLimit] = useState(LINES_AT_A_TIME);
  const isOpen = chosen ?? ((isEarly && file.change !== "deleted") || notes.length > 0);
  const rows = useMemo(
    () => file.hunks.flatMap(({ heading, lines }) => lines.map((line, index) => ({ line, key: keyOf(spotOf(file.path, line)), heading: index === 0 ? heading : undefined }))),
    [file],
  );
  const noted = new Set(notes.map(({ comment }) => keyOf(comment)));
  const shown = isOpen ? rows.slice(0, Math.max(limit, rows.findLastIndex(({ key }) => noted.has(key)) + 1)) : [];
  const begin = (line?: Line) => {
    setOpen(true);
    comments?.begin({ ...spotOf(file.path, line), text: "" });
  };
  const onClick = ({ target }: MouseEvent) => {
    const index = target instanceof Element ? target.closest<HTMLElement>("[data-line]")?.dataset.line : undefined;
    if (index) begin(rows[Number(index)]?.line);
  };
  return (
    <figure class="diff changed" data-file={file.path}>
      <figcaption>
        <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Glyph name="more" />
          <span>{visible(file.old_path ? `${file.old_path} → ${file.path}` : file.path)}</span>
        </button>
        {comments && file.commit && <samp>{file.commit.slice(0, 7)}</samp>}
        {(file.change === "added" || file.change === "deleted") && <small>{file.change}</small>}
        <Tally {...file} />
        {comments && (
          <button class="quiet" aria-label={`Comment on ${file.path}`} title="Comment on the file" onClick={() => begin()}>
            <Glyph name="comment" />
          </button>
        )}
      </figcaption>
      {isOpen && comments && <Notes notes={notes.filter(({ comment }) => typeof comment.line !== "number" || !homes.has(keyOf(comment)))} comments={comments} isAstray />}
      {isOpen && rows.length === 0 && <p class="nothing">{file.omitted ? OMISSIONS[file.omitted] : "None of its lines changed."}</p>}
      <div onClick={onClick} onKeyDown={step}>
        {shown.map(({ line, key, heading }, index) => (
          <Fragment key={key}>
            {heading !== undefined && (index > 0 || heading) && <p class="hunk">{visible(heading) || "⋯"}</p>}
            <CodeLine line={line} index={index} takesComments={!!comments && homes.get(key) === file} />
            {comments && noted.has(key) && <Notes notes={notes.filter(({ comment }) => keyOf(comment) === key)} comments={comments} />}
          </Fragment>
        ))}
      </div>
      {isOpen && rows.length > shown.length && (
        <button class="rest" onClick={() => setLimit(shown.length + LINES_AT_A_TIME)}>
          {count(rows.length - shown.length, "more line")}
        </button>
      )}
    </figure>
  );
}

/** A file is one stop for Tab, and the arrows go through its lines. */
function step(event: KeyboardEvent) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by || !(event.target instanceof HTMLElement) || !event.target.dataset.line) return;
  const lines = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("[data-line]")];
  lines[lines.indexOf(event.target) + by]?.focus();
  event.preventDefault();
}

const CodeLine = memo(({ line, index, takesComments }: { line: Line; index: number; takesComments: boolean }) => {
  const sign = typeof line.old !== "number" ? "+" : typeof line.new !== "number" ? "-" : undefined;
  return (
    <div class="code" data-sign={sign}>
      <button data-line={index} data-old={line.old} data-new={line.new} disabled={!takesComments} tabIndex={index === 0 ? 0 : -1} aria-label={`Comment on ${placeOf(spotOf("", line))}`} />
      <samp>{visible(line.text)}</samp>
    </div>
  );
});
