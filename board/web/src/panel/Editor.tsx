/** Editing a fiber. The daemon merges the edit with a worker's; until it is saved, the tab keeps it. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Opened } from "../address";
import { about } from "../api/get";
import { post } from "../api/post";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { keepDraft, readDraft } from "./drafts";

type Wording = Schemas["Wording"];
type Form = Omit<Wording, "tags"> & { tags: string };

interface Draft {
  was: Wording;
  form: Form;
  /** The fields where the last save met another edit. */
  clashes: string[];
}

const MARKER = /^(<{7} your edit|>{7} changed meanwhile)$/m;

const toForm = (wording: Wording): Form => ({ ...wording, tags: wording.tags.join(", ") });

interface Props {
  opened: Opened;
  /** Where in the tab's storage the draft is kept. */
  draftKey: string;
  wording: Wording;
  onDone: (saved?: Wording) => void;
}

export function Editor({ opened, draftKey, wording, onDone }: Props) {
  const [key] = useState(draftKey);
  const [draft, setDraft] = useState(() => (readDraft(key) as Draft | null) ?? { was: wording, form: toForm(wording), clashes: [] });
  const [failure, setFailure] = useState<string>();
  const [isSaving, setSaving] = useState(false);
  const body = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => body.current?.focus(), []);
  const { was, form, clashes } = draft;

  const keep = (next: Draft) => {
    setDraft(next);
    const trouble = keepDraft(key, next);
    if (trouble) setFailure(trouble);
  };
  const finish = (saved?: Wording) => {
    keepDraft(key, null);
    onDone(saved);
  };
  const save = async () => {
    if (clashes.includes("body") && MARKER.test(form.body)) {
      setFailure("the body still has both versions. Keep what you want, and delete the three marker lines");
      return;
    }
    const typedTags = form.tags.split(",").map((tag) => tag.trim());
    const tags = form.tags === toForm(was).tags ? was.tags : typedTags.filter(Boolean);
    setSaving(true);
    const outcome = await post("/fiber/revise", { ...about(opened), was, now: { ...form, tags } });
    setSaving(false);
    const clash = outcome.body as Partial<Schemas["Clash"]> | undefined;
    if (outcome.ok) finish(outcome.body as Wording);
    else if (clash?.fields && clash.current && clash.merged) {
      setFailure("not saved yet: someone changed the same part while you were editing. Both versions are below");
      keep({ was: clash.current, form: toForm(clash.merged), clashes: clash.fields });
    } else setFailure(outcome.reason);
  };

  const field = (name: keyof Form) => ({
    name,
    value: form[name],
    readOnly: isSaving,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => keep({ ...draft, form: { ...form, [name]: currentTarget.value } }),
  });
  const theirs = (name: "name" | "outcome" | "due") =>
    clashes.includes(name) && (
      <p class="why held" data-clash={name}>
        Saving replaces this {name}, written meanwhile: {was[name] || "(none)"}
      </p>
    );

  return (
    <form
      class="scroll editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isSaving) void save();
      }}
      onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit()}
    >
      <Failure text={failure} />
      <label>
        Name
        <input {...field("name")} required={was.name !== ""} />
      </label>
      {theirs("name")}
      <label>
        Outcome
        <textarea {...field("outcome")} rows={2} />
      </label>
      {theirs("outcome")}
      <div class="pair">
        <label>
          Tags
          <input {...field("tags")} placeholder="With commas between" />
        </label>
        <label>
          Due
          <input {...field("due")} type="date" />
        </label>
      </div>
      {theirs("due")}
      <label class="grow">
        Body
        <textarea {...field("body")} ref={body} />
      </label>
      <div class="actions">
        <button type="button" onClick={() => finish()}>
          Discard changes
        </button>
        <button class="primary" disabled={isSaving} aria-keyshortcuts="Control+Enter Meta+Enter">
          Save
        </button>
      </div>
    </form>
  );
}
