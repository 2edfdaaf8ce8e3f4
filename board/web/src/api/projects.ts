import type { Option } from "../components/Choice";
import { useFetched } from "./get";

interface Lists {
  origins: Record<string, { felt_stores?: string[]; projects?: string[] } | undefined>;
}

/** A host's stores and projects, once they are known. */
export function useProjects(origin: string): { dirs?: string[]; failure?: string } {
  const { value, failure } = useFetched<Lists>("/felt-stores", {});
  const { felt_stores = [], projects = [] } = value?.origins[origin] ?? {};
  return { dirs: value && [...new Set([...felt_stores, ...projects])], failure };
}

/** A folder's own name, unless another has it too. */
export function folders(paths: readonly string[]): Option[] {
  const leaf = (path: string) => path.split("/").at(-1) ?? path;
  return paths.map((path) => [path, paths.some((other) => other !== path && leaf(other) === leaf(path)) ? path : leaf(path)]);
}
