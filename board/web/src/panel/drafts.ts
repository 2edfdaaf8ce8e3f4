/** What is written and not yet saved, which the tab keeps. A browser that allows no site data throws at any use of its storage. */

export function readDraft(key: string): unknown {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/** With null, it forgets the draft. It returns why it could not, if so. */
export function keepDraft(key: string, draft: object | null): string | undefined {
  try {
    if (draft) sessionStorage.setItem(key, JSON.stringify(draft));
    else sessionStorage.removeItem(key);
    return undefined;
  } catch {
    return "the browser cannot keep this, so save it before you close the card";
  }
}
