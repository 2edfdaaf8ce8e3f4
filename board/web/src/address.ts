/** The page's address: `#view`, or `#/view/host/fiber?tab` with a card open. */
import { useEffect, useState } from "preact/hooks";

export interface Opened {
  origin: string;
  /** A `fiber_id`. */
  fiber: string;
  tab?: string;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parse(hash: string): { view: string; opened?: Opened } {
  const [path = "", tab] = hash.replace(/^#\/?/, "").split("?");
  const [view = "", origin, ...fiber] = path.split("/").map(decode);
  return { view: `#${view || "desk"}`, opened: origin && fiber[0] ? { origin, fiber: fiber.join("/"), tab } : undefined };
}

/** The address of a card over the present view, or of that view alone. */
export function hashOf(opened?: Opened): string {
  const { view } = parse(location.hash);
  if (!opened) return view;
  const path = [opened.origin, ...opened.fiber.split("/")].map(encodeURIComponent).join("/");
  return `#/${view.slice(1)}/${path}${opened.tab ? `?${opened.tab}` : ""}`;
}

export function open(opened?: Opened) {
  location.hash = hashOf(opened);
}

export function useAddress() {
  const [address, setAddress] = useState(() => parse(location.hash));
  useEffect(() => {
    const onChange = () => setAddress(parse(location.hash));
    addEventListener("hashchange", onChange);
    onChange();
    return () => removeEventListener("hashchange", onChange);
  }, []);
  return address;
}
