/** Colours for code, in the languages that fibers hold most. */
import bash from "highlight.js/lib/languages/bash";
import cpp from "highlight.js/lib/languages/cpp";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import r from "highlight.js/lib/languages/r";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

const LONGEST = 30_000;

const lowlight = createLowlight({ bash, cpp, diff, go, ini, json, python, r, rust, sql, typescript, yaml });
lowlight.registerAlias({ bash: "shell", cpp: "c", typescript: ["js", "jsx", "javascript"] });

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function draw(node: Node): ComponentChildren {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span class={node.properties.className?.join(" ")}>{node.children.map(draw)}</span>;
}

export function highlight(text: string, language: string): ComponentChildren {
  return text.length <= LONGEST && lowlight.registered(language) ? lowlight.highlight(language, text).children.map(draw) : text;
}
