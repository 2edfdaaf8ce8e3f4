import { spawnSync } from "node:child_process";

// It waits, so that shuttle knows of a turn before the turn can do anything, and in order.
function report(payload) {
  spawnSync("shuttle", ["hook", "event", "--launched"], {
    input: JSON.stringify(payload),
    stdio: ["pipe", "ignore", "ignore"],
    timeout: 10_000,
  });
}

