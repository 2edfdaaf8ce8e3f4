/** The views and dialogs whose code is no part of the first view. */
import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";

import { useLoaded } from "../loaded";
import { notify, showDialog } from "../store";

const PARTS = {
  fleet: () => import("../pages/Fleet"),
  settings: () => import("../pages/Settings"),
  capture: () => import("../dialogs/Capture"),
  palette: () => import("../dialogs/Palette"),
};

export type Part = keyof typeof PARTS;

/** Give it `part` as its key too. */
export function OnDemand({ part }: { part: Part }) {
  const loaded = useLoaded<{ default: FunctionComponent }>(PARTS[part]);
  useEffect(() => {
    if (!(loaded instanceof Error)) return;
    showDialog(undefined);
    notify(true, "It could not be opened", loaded.message);
  }, [loaded]);
  return !loaded || loaded instanceof Error ? null : <loaded.default />;
}
