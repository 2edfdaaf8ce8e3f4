// `npm run types` makes this file from the daemon's OpenAPI description.
import type { components } from "../../generated/schema";

export type Schemas = components["schemas"];

export type Column = Schemas["Column"] | "resting";
export type Daemon = Schemas["DaemonSummary"];
export type LastRun = Schemas["LastRun"];
export type Peer = Schemas["PeerSummary"];
export type Row = Schemas["Row"];
export type StreamMessage = Schemas["StreamMessage"];
export type Target = Schemas["Target"];
