import type { Row, StreamMessage } from "./types";

/** The daemon speaks at least every 20 s. A tunnel can die without closing the socket. */
const SILENCE_MS = 50_000;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 3_000;

export interface Line {
  /** Drops what is sent while the line is down. */
  send: (data: string | Uint8Array<ArrayBuffer>) => void;
  close: () => void;
}

/** Keeps a WebSocket to the daemon open until it is closed from here. */
export function follow(path: string, onMessage: (data: string | ArrayBuffer) => void, onLost: () => void): Line {
  let retryMs = FIRST_RETRY_MS;
  let socket: WebSocket;
  let timer: ReturnType<typeof setTimeout>;

  const close = () => {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
  const giveUp = () => {
    close();
    onLost();
    timer = setTimeout(connect, retryMs);
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  };
  const connect = () => {
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + path);
    socket.binaryType = "arraybuffer";
    timer = setTimeout(giveUp, SILENCE_MS);
    socket.onclose = giveUp;
    socket.onmessage = (event: MessageEvent<string | ArrayBuffer>) => {
      clearTimeout(timer);
      timer = setTimeout(giveUp, SILENCE_MS);
      retryMs = FIRST_RETRY_MS;
      onMessage(event.data);
    };
  };
  connect();
  return {
    close,
    send(data) {
      if (socket.readyState === WebSocket.OPEN) socket.send(data);
    },
  };
}

/** Follows the board for as long as the page is open. Each connection begins with a snapshot. */
export function followStream(onMessage: (message: StreamMessage) => void, onLost: () => void) {
  // Parsed in one piece, a large board would hold the page up.
  let parts: Row[][] = [];
  const hear = (message: StreamMessage) => {
    if (message.type === "part") parts.push(message.rows);
    else onMessage(message.type === "snapshot" ? { ...message, rows: message.rows.concat(...parts.splice(0)) } : message);
    if (message.type !== "mesh") return;
    const names = message.missed > 0 ? undefined : (message.events as unknown as { event: string }[]).map(({ event }) => event);
    for (const listener of meshListeners) listener(names);
  };
  const lose = () => {
    parts = [];
    onLost();
  };
  follow("/api/v1/stream?parts=true", (data) => hear(JSON.parse(data as string) as StreamMessage), lose);
}

/** It is given the events' names, or nothing if some were missed. */
type MeshListener = (names: string[] | undefined) => void;
const meshListeners = new Set<MeshListener>();

/** These pass the store by, so that busy agents do not redraw the board. */
export function onMeshEvents(listener: MeshListener): () => void {
  meshListeners.add(listener);
  return () => void meshListeners.delete(listener);
}
