import { useLayoutEffect, useRef } from "preact/hooks";

/** The ref of a dialog that is modal for as long as it is drawn. Closing it gives the focus back. */
export function useModal() {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return dialog;
}
