/** A task's comments: those that its daemon keeps, and those still being written, which the tab keeps. */
import { useEffect, useRef, useState } from "preact/hooks";

import { post } from "../../api/post";
import type { Row, Schemas } from "../../api/types";
import { keepDraft, readDraft } from "../drafts";

export type Comment = Schemas["LineComment"];
export type Spot = Omit<Comment, "id" | "text">;
export type Comments = ReturnType<typeof useComments>;

interface Unsaved {
  /** One with an `id` is a rewording. */
  drafts: Comment[];
  message: string;
}

export function spotOf(path: string, line?: Schemas["DiffLine"]): Spot {
  return { path, line: line?.new ?? line?.old, is_on_old_side: !!line && typeof line.new !== "number" };
}

export function keyOf({ path, line, is_on_old_side }: Spot): string {
  return `${is_on_old_side ? "-" : ""}${line ?? ""}:${path ?? ""}`;
}

const isSame = (a: Comment, b: Comment) => a.id === b.id && keyOf(a) === keyOf(b);

export function useComments(row: Row, fetched: Schemas["ReviewState"] | undefined) {
  const storageKey = `review:${row.origin}:${row.card.key}`;
  const [unsaved, setUnsaved] = useState(() => (readDraft(storageKey) as Unsaved | null) ?? { drafts: [], message: "" });
  const [saved, setSaved] = useState<Comment[]>([]);
  const [failure, setFailure] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const latest = useRef(unsaved);
  useEffect(() => setSaved(fetched?.comments ?? []), [fetched]);

  // Written at once, as the panel may be closed before a request is answered.
  const keep = (change: Partial<Unsaved>) => {
    setUnsaved((latest.current = { ...latest.current, ...change }));
    const trouble = keepDraft(storageKey, latest.current);
    if (trouble) setFailure(trouble);
  };
  const without = (comment: Comment) => latest.current.drafts.filter((draft) => !isSame(draft, comment));
  const ask = async (route: string, body: object) => {
    setBusy(true);
    const outcome = await post(route, { origin: row.origin, fiber_id: row.card.address, ...body });
    setBusy(false);
    setFailure(outcome.ok ? undefined : outcome.reason);
    return outcome;
  };
  /** With no text, it deletes the comment. */
  const save = async (comment: Comment) => {
    // The comment that it rewords may have been sent or deleted meanwhile, and its id given to another.
    const id = saved.find((other) => isSame(other, comment))?.id;
    const outcome = await ask("/fiber/comment", { ...comment, id });
    if (!outcome.ok) return false;
    setSaved((outcome.body as Schemas["ReviewState"]).comments);
    keep({ drafts: without(comment) });
    return true;
  };
  const written = unsaved.drafts.filter(({ text }) => text.trim());
  return {
    /** In the order that they are shown. */
    all: [
      ...saved.map((comment) => ({ comment, draft: unsaved.drafts.find((draft) => isSame(draft, comment)) })),
      ...unsaved.drafts.filter((draft) => !saved.some((comment) => isSame(draft, comment))).map((draft) => ({ comment: draft, draft })),
    ],
    toSend: saved.length + written.filter((draft) => !saved.some((comment) => isSame(draft, comment))).length,
    message: unsaved.message,
    failure,
    isBusy,
    save,
    begin: (comment: Comment) => latest.current.drafts.some((draft) => isSame(draft, comment)) || keep({ drafts: [...latest.current.drafts, comment] }),
    write: (comment: Comment) => keep({ drafts: latest.current.drafts.map((draft) => (isSame(draft, comment) ? comment : draft)) }),
    cancel: (comment: Comment) => keep({ drafts: without(comment) }),
    setMessage: (message: string) => keep({ message }),
    /** What is still being written goes too. */
    async requestChanges() {
      for (const draft of written) if (!(await save(draft))) return false;
      if (!(await ask("/fiber/request-changes", { message: unsaved.message })).ok) return false;
      setSaved([]);
      keep({ drafts: [], message: "" });
      return true;
    },
  };
}
