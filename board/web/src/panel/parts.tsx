import type { ComponentChildren } from "preact";

/** These can make code read otherwise than it runs. */
const HIDDEN = /[\u200b\u202a-\u202e\u2066-\u2069]/g;

export const visible = (text: string) => text.replace(HIDDEN, (mark) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`);

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="part" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Tally({ insertions, deletions }: { insertions: number; deletions: number }) {
  return (
    <small class="tally">
      {insertions > 0 && <ins>+{insertions}</ins>}
      {deletions > 0 && <del>−{deletions}</del>}
    </small>
  );
}
