/** xterm.js, at the size of the worker's pane. The type shrinks to fit; the pane does not. */
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";

import { redirectStyles } from "./styles";

const LARGEST_FONT = 13;
const SMALLEST_FONT = 10;
const THEME = {
  background: "#131417",
  foreground: "#f4f5f8",
  cursor: "#959efa",
  selectionBackground: "#959efa55",
  red: "#f3948c",
  green: "#62c995",
  yellow: "#e5b666",
  blue: "#63adf2",
  magenta: "#c79bf2",
  cyan: "#5fc9d0",
  brightBlack: "#94979f",
};

export function createEmulator(frame: HTMLElement) {
  const restoreStyles = redirectStyles();
  const fontFamily = getComputedStyle(frame).getPropertyValue("--mono");
  const terminal = new Terminal({
    fontFamily,
    fontSize: LARGEST_FONT,
    lineHeight: 1.15,
    theme: THEME,
    minimumContrastRatio: 4.5,
    disableStdin: true,
    scrollback: 5000,
  });
  terminal.open(frame);
  silenceAnswers(terminal);

  /** A cell's width and height, for each pixel of font size. */
  const cell = () => {
    const screen = frame.querySelector(".xterm-screen")?.getBoundingClientRect() ?? new DOMRect();
    const size = terminal.options.fontSize ?? LARGEST_FONT;
    return [screen.width / terminal.cols / size, screen.height / terminal.rows / size] as const;
  };
  const fitFont = () => {
    // Cells are rounded to whole pixels, so each size is tried.
    for (let size = LARGEST_FONT; size >= SMALLEST_FONT; size--) {
      terminal.options.fontSize = size;
      if (frame.scrollWidth <= frame.clientWidth && frame.scrollHeight <= frame.clientHeight) break;
    }
  };
  const observer = new ResizeObserver(() => requestAnimationFrame(fitFont));
  observer.observe(frame, { box: "border-box" });

  return {
    terminal,
    setSize(columns: number, rows: number) {
      terminal.resize(columns, rows);
      fitFont();
    },
    /** In a frame that is shorter than the pane, the prompt would be out of sight. */
    revealCursor() {
      const bottom = (terminal.buffer.active.cursorY + 4) * cell()[1] * (terminal.options.fontSize ?? LARGEST_FONT);
      frame.scrollTop = bottom - frame.clientHeight;
    },
    /** The pane that would fill the frame at the usual type size. */
    room() {
      const [width, height] = cell();
      return { columns: Math.floor(frame.clientWidth / width / LARGEST_FONT) - 1, rows: Math.floor(frame.clientHeight / height / LARGEST_FONT) - 1 };
    },
    dispose() {
      observer.disconnect();
      terminal.dispose();
      restoreStyles();
    },
  };
}

/** tmux has answered the program's questions about its terminal. A second answer would arrive as keys. */
function silenceAnswers({ parser }: Terminal) {
  const questions = [
    { final: "c" },
    { prefix: ">", final: "c" },
    { final: "n" },
    { prefix: "?", final: "n" },
    { prefix: ">", final: "q" },
    { intermediates: "$", final: "p" },
    { prefix: "?", intermediates: "$", final: "p" },
  ];
  for (const question of questions) parser.registerCsiHandler(question, () => true);
  parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
  for (const colour of [4, 10, 11, 12]) parser.registerOscHandler(colour, () => true);
}
