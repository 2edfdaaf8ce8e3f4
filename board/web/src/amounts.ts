/** What runs use: its sums, and its words. */
import type { Schemas } from "./api/types";

export type Used = Schemas["Used"];

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const cents = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export function compact(amount: number): string {
  return short.format(amount);
}

/** It has no sign, as prices are in a currency that only their user knows. */
export function money(amount: number): string {
  return cents.format(amount);
}

export function duration(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes === 0) return `${Math.round(ms / 1_000)}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h${minutes % 60 ? ` ${minutes % 60}m` : ""}`;
}

export function tokensIn({ tokens }: Used): number {
  return tokens.input + tokens.output + tokens.cache_read + tokens.cache_write;
}

/** Nothing unless a price is set. A `+` says that some tokens have none. */
export function costOf({ cost, unpriced_tokens }: Used): string | undefined {
  return typeof cost === "number" ? money(cost) + (unpriced_tokens > 0 ? "+" : "") : undefined;
}

export function total(parts: readonly Used[]): Used {
  const sum = (of: (used: Used) => number) => parts.reduce((sum, used) => sum + of(used), 0);
  const tokens = (kind: keyof Used["tokens"]) => sum(({ tokens }) => tokens[kind]);
  return {
    tokens: { input: tokens("input"), output: tokens("output"), cache_read: tokens("cache_read"), cache_write: tokens("cache_write") },
    time_ms: sum(({ time_ms }) => time_ms),
    runs: sum(({ runs }) => runs),
    cost: parts.some(({ cost }) => typeof cost === "number") ? sum(({ cost }) => cost ?? 0) : null,
    unpriced_tokens: sum(({ unpriced_tokens }) => unpriced_tokens),
  };
}
