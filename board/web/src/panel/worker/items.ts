/** An App Server thread's items, kept current from its events. */
import type { Remark } from "./Remarks";

interface Item {
  id: string;
  type: string;
  status?: string;
  text?: string;
  content?: { text?: string }[];
  summary?: string[];
  command?: string;
  aggregatedOutput?: string | null;
  changes?: { path: string; diff: string }[];
  tool?: string;
  arguments?: unknown;
  query?: string;
}

export interface Turn {
  items?: Item[];
}

export interface ThreadEvent {
  method: string;
  params: { item?: Item; itemId?: string; delta?: string } | null;
}

export type Items = ReadonlyMap<string, Item>;

export function itemsOf(turns: readonly Turn[]): Items {
  return new Map(turns.flatMap((turn) => turn.items ?? []).map((item) => [item.id, item]));
}

export function withEvent(items: Items, { method, params }: ThreadEvent): Items {
  const { item, itemId: id, delta = "" } = params ?? {};
  if (item && (method === "item/started" || method === "item/completed")) return new Map(items).set(item.id, item);
  if (!id) return items;
  const known = items.get(id);
  if (method === "item/agentMessage/delta") return new Map(items).set(id, { id, type: "agentMessage", text: (known?.text ?? "") + delta });
  if (method === "item/commandExecution/outputDelta" && known) {
    return new Map(items).set(id, { ...known, aggregatedOutput: (known.aggregatedOutput ?? "") + delta });
  }
  return items;
}

export function remarksOf(item: Item): Remark[] {
  const said = (kind: "user" | "agent" | "thought", text = ""): Remark[] => (text ? [{ kind, text }] : []);
  const failed = item.status === "failed" || item.status === "declined";
  const tool = (name: string, input = "", output?: string | null): Remark[] => [{ kind: "tool", name, input, output, failed }];
  switch (item.type) {
    case "userMessage":
      return said("user", item.content?.map((part) => part.text).join("\n"));
    case "agentMessage":
    case "plan":
      return said("agent", item.text);
    case "reasoning":
      return said("thought", item.summary?.join("\n"));
    case "commandExecution":
      return tool("Command", item.command, item.aggregatedOutput);
    case "fileChange":
      return item.changes?.flatMap(({ path, diff }) => tool("Edit", path, diff)) ?? [];
    case "mcpToolCall":
      return tool(item.tool ?? "Tool", JSON.stringify(item.arguments));
    case "webSearch":
      return tool("Search", item.query);
    default:
      return [];
  }
}
