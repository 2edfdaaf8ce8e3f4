import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { showDialog } from "../store";
import "./dialogs.css";

/** A dialog near the top of the page, which Escape or a press outside it closes. */
export function Modal({ label, children }: { label: string; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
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
