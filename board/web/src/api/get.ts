/** Reading from the daemon. */
import { useEffect, useMemo, useState } from "preact/hooks";

import type { Opened } from "../address";
import { reasonIn } from "./post";

export type Query = Record<string, string>;

export function about({ origin, fiber }: Opened): Query {
  return { origin, fiber_id: fiber };
}

export function url(route: string, query: Query): string {
  return `/api/v1${route}?${new URLSearchParams(query).toString()}`;
}

export interface Fetched<T> {
  value?: T;
  failure?: string;
}

export async function get<T>(address: string, signal: AbortSignal): Promise<Fetched<T>> {
  try {
    const response = await fetch(address, { signal });
    if (!response.ok) return { failure: reasonIn(await response.json()) ?? response.statusText };
    return { value: (await (address.startsWith(url("/file", {})) ? response.text() : response.json())) as T };
  } catch {
    return { failure: "the daemon did not answer" };
  }
}

const abort = (requests: readonly AbortController[]) => requests.forEach((request) => request.abort());

/** Asks again when one of `causes` changes, and keeps the last answer meanwhile. Without a query it asks nothing. */
export function useFetched<T>(route: string, query: Query | undefined, causes: unknown[] = [], everyMs?: number): Fetched<T> {
  const address = query && url(route, query);
  const [last, setLast] = useState<Fetched<T> & { address?: string }>({});
  /** The requests that have no answer yet, oldest first. */
  const open = useMemo<AbortController[]>(() => [], [address]);
  useEffect(() => () => abort(open), [open]);
  useEffect(() => {
    if (!address) return undefined;
    let isCurrent = true;
    const ask = async () => {
      if (!isCurrent) return;
      // The oldest is spared, or on a slow link a busy card would get no answer at all.
      abort(open.splice(1));
      const asking = new AbortController();
      open.push(asking);
      const fetched = await get<T>(address, asking.signal);
      if (asking.signal.aborted) return;
      abort(open.splice(0, open.indexOf(asking) + 1));
      setLast((last) => ({ address, value: last.address === address ? last.value : undefined, ...fetched }));
      if (everyMs) setTimeout(() => requestAnimationFrame(() => void ask()), everyMs);
    };
    void ask();
    return () => void (isCurrent = false);
  }, [address, everyMs, ...causes]);
  return last.address === address ? last : {};
}
