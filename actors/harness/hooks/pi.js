// Tells shuttle what this pi is doing. It changes nothing in the conversation.
export default function (pi) {
  const on = (name, describe) =>
    pi.on(name, (event, ctx) => {
      report({
        session_id: ctx.sessionManager.getSessionId(),
        transcript_path: ctx.sessionManager.getSessionFile(),
        cwd: ctx.cwd,
        ...describe(event, ctx),
      });
    });
  const inputs = new Map();

  on("session_start", () => ({ hook_event_name: "SessionStart" }));
  on("session_shutdown", () => ({ hook_event_name: "SessionEnd" }));
  on("before_agent_start", () => ({ hook_event_name: "UserPromptSubmit" }));
  // A retry, or another extension's message, starts a turn with no prompt.
  on("agent_start", () => ({ phase: "working" }));
  on("tool_execution_start", ({ toolCallId, toolName, args }) => {
    inputs.set(toolCallId, args);
    return { hook_event_name: "PreToolUse", tool_name: toolName, tool_input: args };
  });
  on("tool_execution_end", ({ toolCallId, toolName }) => {
    const input = inputs.get(toolCallId);
    inputs.delete(toolCallId);
    return { hook_event_name: "PostToolUse", tool_name: toolName, tool_input: input };
  });
  on("agent_end", ({ messages }, ctx) => {
    const last = messages.findLast((message) => message.role === "assistant");
    if (last?.stopReason === "error") {
      return { hook_event_name: "StopFailure", error: last.errorMessage ?? "unknown error" };
    }
    const goesOn = last?.stopReason !== "aborted" && ctx.hasPendingMessages();
    return goesOn ? { phase: "working" } : { hook_event_name: "Stop" };
  });
}
