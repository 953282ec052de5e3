// OpenCode has plugins in place of hooks. This one hands the same events to `cxp hook`.
import { execFile, execFileSync } from "node:child_process";

export const Cxp = async ({ directory }) => {
  const options = { timeout: 3000, windowsHide: true };
  const payload = (name, session, more) =>
    JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, ...more });
  // Never rejects: a missing or broken cxp must not stop the conversation.
  const send = (...event) =>
    new Promise((resolve) => {
      const child = execFile(command[0], command.slice(1), options, (_, reply) => resolve(reply));
      child.stdin.on("error", () => {});
      child.stdin.end(payload(...event));
    })
      .then((reply) => JSON.parse(reply).hookSpecificOutput.additionalContext)
      .catch(() => undefined);

  const briefings = new Map();
  return {
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!sessionID) return;
      if (!briefings.has(sessionID)) briefings.set(sessionID, send("SessionStart", sessionID));
      const briefing = await briefings.get(sessionID);
      if (briefing) output.system.push(briefing);
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await send("PreCompact", sessionID);
    },
    "tool.execute.after": async ({ tool, sessionID }, output) => {
      if (tool !== "bash" || !output?.metadata?.exit) return;
      const fix = await send("PostToolUseFailure", sessionID, { error: output.output });
      if (fix) output.output += `\n\n${fix}`;
    },
    // Blocks, because `opencode run` exits without waiting for this event's handlers.
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      try {
        const input = payload("Stop", event.properties.sessionID);
        execFileSync(command[0], command.slice(1), { ...options, input });
      } catch {}
    },
  };
};
