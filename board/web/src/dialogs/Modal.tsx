import type { ComponentChildren } from "preact";

import { useModal } from "../modal";
import { showDialog } from "../store";
import "./dialogs.css";

/** A dialog near the top of the page, which Escape or a press outside it closes. */
export function Modal({ label, children }: { label: string; children: ComponentChildren }) {
  const dialog = useModal();
  return (
    <dialog
      ref={dialog}
      class="prompt"
      aria-label={label}
      onCancel={() => showDialog(undefined)}
      onPointerDown={(event) => event.target === event.currentTarget && showDialog(undefined)}
    >
      {children}
    </dialog>
  );
}
