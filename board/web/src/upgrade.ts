/** A page must not outlive its daemon's build, whose files and messages it depends on. */
import { keep, recall } from "./storage";
import { subscribe, update } from "./store";

const RELOADED_FOR = "reloaded-for";

async function check() {
  // The service worker does not answer for this address.
  const response = await fetch("/index.html");
  const served = response.ok ? await response.text() : "";
  const wanted = [...served.matchAll(/"(\/assets\/[^"]+)"/g)].map(([, path = ""]) => path);
  if (wanted.every((path) => document.querySelector(`[src="${path}"], [href="${path}"]`))) return;
  const isInUse = document.querySelector("dialog[open], textarea, input:focus, [data-selection], [data-dragging]");
  // Only once, as a slow link may bring the kept page again.
  const build = wanted.join();
  if (isInUse || recall("sessionStorage", RELOADED_FOR) === build || !keep("sessionStorage", RELOADED_FOR, build)) update({ isOutdated: true });
  else location.reload();
}

export function watchForUpgrades() {
  let wasLive = false;
  subscribe(({ daemon, awaySince }) => {
    const isLive = daemon !== undefined && awaySince === undefined;
    // If this fails the daemon has gone again, and its return brings another check.
    if (isLive && !wasLive) check().catch(() => undefined);
    wasLive = isLive;
  });
}
