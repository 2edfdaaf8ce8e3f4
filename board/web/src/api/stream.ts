import type { StreamMessage } from "./types";

/** The daemon speaks at least every 20 s. A tunnel can die without closing the socket. */
const SILENCE_MS = 50_000;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 3_000;

/** Keeps a connection to the daemon for as long as the page is open. Each begins with a snapshot. */
export function followStream(onMessage: (message: StreamMessage) => void, onLost: () => void) {
  let retryMs = FIRST_RETRY_MS;

  const connect = () => {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/api/v1/stream`);
    const giveUp = () => {
      clearTimeout(silence);
      socket.onclose = socket.onmessage = null;
      socket.close();
      onLost();
      setTimeout(connect, retryMs);
      retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
    };
    let silence = setTimeout(giveUp, SILENCE_MS);
    socket.onclose = giveUp;
    socket.onmessage = (event: MessageEvent<string>) => {
      clearTimeout(silence);
      silence = setTimeout(giveUp, SILENCE_MS);
      retryMs = FIRST_RETRY_MS;
      onMessage(JSON.parse(event.data) as StreamMessage);
    };
  };
  connect();
}
