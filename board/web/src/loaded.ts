import { useEffect, useState } from "preact/hooks";

/** A module that is fetched when first wanted: nothing until it is here, or an error if it cannot be. */
export function useLoaded<T>(load: () => Promise<T>, isWanted = true): T | Error | undefined {
  const [loaded, setLoaded] = useState<T | Error>();
  useEffect(() => {
    const fail = () => setLoaded(new Error("This part of the board did not load. The daemon is away or was upgraded; reload the page."));
    if (isWanted) load().then(setLoaded, fail);
  }, [isWanted]);
  return loaded;
}
