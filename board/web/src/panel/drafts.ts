/** What is written and not yet saved, which the tab keeps. */
import { keep, recall } from "../storage";

export function readDraft(key: string): unknown {
  return JSON.parse(recall("sessionStorage", key) ?? "null");
}

/** With null, it forgets the draft. It returns why it could not, if so. */
export function keepDraft(key: string, draft: object | null): string | undefined {
  if (keep("sessionStorage", key, draft && JSON.stringify(draft))) return undefined;
  return "the browser cannot keep this, so save it before you close the card";
}
