// pi has no hooks file, so this runs the hooks of hooks/hooks.json on pi's own events.

import { execFile } from "node:child_process";

/** Resolves to what the hook printed. A missing or failing program prints nothing. */
function hook(program, name, context, fields) {
  const payload = {
    harness: "pi",
    session_id: context.sessionManager.getSessionId(),
    transcript_path: context.sessionManager.getSessionFile(),
    cwd: context.cwd,
    ...fields,
  };
  return new Promise((resolve) => {
    const options = { cwd: context.cwd, timeout: 10_000 };
    const child = execFile(program, ["hook", name], options, (error, stdout) => resolve(error ? "" : stdout));
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}

function report(event, context, fields) {
  return hook("shuttle", "event", context, { hook_event_name: event, ...fields });
}

export default function (pi) {
  let briefing = "";

  pi.on("session_start", async (_, context) => {
    const answer = await hook("felt", "session", context);
    briefing = answer && JSON.parse(answer).hookSpecificOutput.additionalContext;
    await report("SessionStart", context);
  });

  pi.on("before_agent_start", async (event, context) => {
    await report("UserPromptSubmit", context);
    return briefing ? { systemPrompt: `${event.systemPrompt}\n\n${briefing}` } : undefined;
  });

  pi.on("tool_call", async (event, context) => {
    await report("PreToolUse", context, { tool_name: event.toolName, tool_input: event.input });
  });

  pi.on("tool_result", async ({ toolName, input }, context) => {
    const call = { hook_event_name: "PostToolUse", tool_name: toolName, tool_input: input };
    if (toolName === "bash") {
      await hook("shuttle", "commit", context, call);
    } else if (toolName === "edit" || toolName === "write") {
      await hook("felt", "posttool", context, { ...call, tool_input: { file_path: input.path } });
    }
    await report("PostToolUse", context, call);
  });

  pi.on("agent_end", async (_, context) => {
    await report("Stop", context);
  });

  pi.on("session_shutdown", async (_, context) => {
    await report("SessionEnd", context);
  });
}
