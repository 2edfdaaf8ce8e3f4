import type { Opened } from "../address";
import { useLoaded } from "../loaded";
import { Toast } from "./Toast";
import type { Notice } from "../store";

/** The open card's panel, whose code is no part of the first view. It shows the notice while it covers the page. */
export function PanelSlot({ opened, notice }: { opened: Opened | undefined; notice: Notice | undefined }) {
  const loaded = useLoaded(() => import("../panel/Panel"), opened !== undefined);
  if (!opened || !loaded) return <Toast notice={notice} />;
  if (!(loaded instanceof Error)) return <loaded.Panel opened={opened} />;
  return (
    <p class="toast" role="alert">
      {loaded.message}
    </p>
  );
}
