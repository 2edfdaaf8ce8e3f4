/** What the groups of settings share: their frame, their writes, and the editor of their file. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { useFetched } from "../api/get";
import { post } from "../api/post";
import type { Schemas } from "../api/types";
import { Failure } from "../components/Failure";
import { Prose } from "../components/Text";

export function Group({ id, title, about, children }: { id?: string; title: string; about: string; children: ComponentChildren }) {
  return (
    <section id={id} class="group" aria-label={title}>
      <h2>{title}</h2>
      <p>
        <Prose text={about} />
      </p>
      {children}
    </section>
  );
}

export type SettingsFile = ReturnType<typeof useSettingsFile>;

/** One host's settings file. The daemon checks each write, and the file is read again after it. */
export function useSettingsFile(origin: string, id: string) {
  const [writes, setWrites] = useState(0);
  const [refusal, setRefusal] = useState<string>();
  const { value, failure } = useFetched<Schemas["SettingsText"]>(`/config/${id}`, { origin }, [writes]);
  const write = async (route: string, body: object) => {
    const outcome = await post(route, { origin, ...body });
    setRefusal(outcome.ok ? undefined : outcome.reason);
    setWrites((writes) => writes + 1);
    return outcome.ok;
  };
  return { id, value, writes, write, failure: refusal ?? failure, forget: () => setRefusal(undefined) };
}

/** The whole file as text, for what the rows above it cannot say, and why the last write was refused. */
export function FileEditor({ file }: { file: SettingsFile }) {
  // The digest is that of the text which the edit began from, so that it overwrites nobody else's.
  const [edit, setEdit] = useState<{ text: string; expected_digest: string | null }>();
  const { id, value } = file;
  const close = () => {
    setEdit(undefined);
    file.forget();
  };
  return (
    <>
      {edit && (
        <textarea
          class="field"
          aria-label={`${id}.json`}
          rows={14}
          spellcheck={false}
          value={edit.text}
          onInput={(event) => setEdit({ ...edit, text: event.currentTarget.value })}
        />
      )}
      <Failure text={file.failure} />
      {value && (
        <div class="file">
          <span>{value.overridden_by ? `${value.overridden_by} is set, and replaces this file.` : value.path}</span>
          {edit ? (
            <>
              <button onClick={close}>Cancel</button>
              <button class="primary" onClick={() => void file.write(`/config/${id}`, edit).then((isSaved) => isSaved && close())}>
                Save
              </button>
            </>
          ) : (
            <button onClick={() => setEdit({ text: value.text, expected_digest: value.digest ?? null })}>Edit file</button>
          )}
        </div>
      )}
    </>
  );
}

export function Remove({ what, onRemove }: { what: string; onRemove: () => Promise<boolean> }) {
  const [isAsking, setAsking] = useState(false);
  return (
    <button
      class={isAsking ? "danger" : undefined}
      aria-label={`${isAsking ? "Really remove" : "Remove"} ${what}`}
      onBlur={() => setAsking(false)}
      // A double click is not a second thought.
      onClick={({ detail }) => (isAsking && detail < 2 ? void onRemove() : setAsking(true))}
    >
      {isAsking ? "Really remove" : "Remove"}
    </button>
  );
}

/** A row of fields, by name and hint, that is emptied once `onAdd` has succeeded. The first `required` must be filled. */
export function Adder({ fields, required = Infinity, onAdd }: { fields: Record<string, string>; required?: number; onAdd: (values: string[]) => Promise<boolean> }) {
  const submit = async (form: HTMLFormElement) => {
    if (await onAdd([...form.querySelectorAll("input")].map(({ value }) => value.trim()))) form.reset();
  };
  return (
    <form
      class="row"
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      {Object.entries(fields).map(([label, hint], index) => (
        <input key={label} class="field" aria-label={label} placeholder={hint} required={index < required} spellcheck={false} autocapitalize="off" />
      ))}
      <button>Add</button>
    </form>
  );
}
