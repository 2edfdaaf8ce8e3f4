import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Opened } from "../../address";
import { about, url } from "../../api/get";
import { type Line, follow } from "../../api/stream";
import type { Schemas } from "../../api/types";
import { Failure } from "../../components/Failure";
import { createEmulator } from "./emulator";

const LONGEST_PASTE = 40_000;
/** What a phone's keyboard lacks. */
const KEYS = [
  ["Esc", "Escape", "\x1b"],
  ["Tab", "Tab", "\t"],
  ["↑", "Up", "\x1b[A"],
  ["↓", "Down", "\x1b[B"],
  ["^C", "Control C", "\x03"],
  ["↵", "Enter", "\r"],
] as const;

export function Terminal({ opened }: { opened: Opened }) {
  const frame = useRef<HTMLDivElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  const live = useRef<{ emulator: ReturnType<typeof createEmulator>; line: Line } | null>(null);
  const [isConnected, setConnected] = useState(false);
  const [isTaken, setTaken] = useState(false);
  const [failure, setFailure] = useState<string>();
  const ask = (request: Schemas["TerminalRequest"]) => live.current?.line.send(JSON.stringify(request));

  useLayoutEffect(() => {
    if (!frame.current) return undefined;
    const emulator = createEmulator(frame.current);
    const { terminal } = emulator;
    let isRedrawing = false;
    const onMessage = (data: string | ArrayBuffer) => {
      if (typeof data !== "string") {
        terminal.write(new Uint8Array(data), isRedrawing ? () => emulator.revealCursor() : undefined);
        isRedrawing = false;
        return;
      }
      const message = JSON.parse(data) as Schemas["TerminalMessage"];
      if (message.type !== "size") return;
      emulator.setSize(message.columns, message.rows);
      isRedrawing = true;
      setConnected(true);
    };
    const line = follow(url("/terminal", about(opened)), onMessage, () => setConnected(false));
    terminal.onData((keys) => line.send(new TextEncoder().encode(keys)));
    terminal.attachCustomKeyEventHandler((event) => {
      const isRelease = event.ctrlKey && event.key === "]";
      if (isRelease) {
        setTaken(false);
        toggle.current?.focus();
      }
      return !isRelease && !terminal.options.disableStdin;
    });
    live.current = { emulator, line };
    return () => {
      line.close();
      emulator.dispose();
    };
  }, []);

  // Each new connection begins read-only.
  useLayoutEffect(() => {
    const terminal = live.current?.emulator.terminal;
    if (!terminal) return;
    terminal.options.disableStdin = !isTaken;
    ask({ type: "keyboard", taken: isTaken });
    if (isTaken) terminal.focus();
  }, [isTaken, isConnected]);

  const onPaste = (event: ClipboardEvent) => {
    event.preventDefault();
    event.stopPropagation();
    const text = event.clipboardData?.getData("text/plain") ?? "";
    setFailure(text.length > LONGEST_PASTE ? `a paste may be ${LONGEST_PASTE.toLocaleString("en")} characters at most` : undefined);
    if (text.length <= LONGEST_PASTE) ask({ type: "paste", text });
  };
  const state = !isConnected ? "connecting" : isTaken ? "typing" : "watching";
  return (
    <div class="terminal-view" data-terminal={state}>
      <div class="bar">
        <p role="status">{{ connecting: "Connecting…", watching: "Watching, read-only", typing: "Keys go to the worker. Ctrl+] stops." }[state]}</p>
        {isTaken && (
          <button title="Resizes the worker's pane" onClick={() => live.current && ask({ type: "resize", ...live.current.emulator.room() })}>
            Fit here
          </button>
        )}
        <button ref={toggle} class={isTaken ? undefined : "primary"} disabled={!isConnected && !isTaken} onClick={() => setTaken(!isTaken)}>
          {isTaken ? "Give it back" : "Take the keyboard"}
        </button>
      </div>
      <Failure text={failure} />
      <div class="glass">
        <div ref={frame} onPasteCapture={onPaste} />
      </div>
      {isTaken && (
        <div class="soft-keys">
          {KEYS.map(([label, name, keys]) => (
            <button key={name} title={name} onPointerDown={(event) => event.preventDefault()} onClick={() => live.current?.emulator.terminal.input(keys)}>
              {label}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
