// Prints the licences of the crates and npm packages that are built into this machine's programs.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";

const ROOT = join(import.meta.dirname, "../..");
const NOTICE = /^(licen[cs]e|copying|copyright|notice|unlicense)/i;
/** It builds the page, and is not in it. */
const BUNDLER = "vite";

const read = (...path) => readFileSync(join(...path), "utf8");
const cargo = (line) => execFileSync(process.env.CARGO ?? "cargo", line.split(" "), { cwd: ROOT, encoding: "utf8", maxBuffer: 1 << 28 });

function crates() {
  const tree = cargo("tree --locked --quiet -p felt-cli -p shuttle-cli --edges normal,no-proc-macro --prefix none");
  const linked = new Set(tree.split("\n").map((line) => line.split(" ", 2).join(" ")));
  const host = cargo("-vV").match(/^host: (.*)/m)[1];
  return JSON.parse(cargo(`metadata --locked --quiet --format-version 1 --filter-platform ${host}`))
    .packages.filter(({ name, version, source }) => source && linked.has(`${name} v${version}`))
    .map((crate) => ({ ...crate, dir: dirname(crate.manifest_path) }));
}

function npmPackages() {
  const web = join(ROOT, "board/web");
  const names = new Set(Object.keys(JSON.parse(read(web, "package.json")).dependencies));
  names.delete(BUNDLER);
  const found = [];
  for (const name of names) {
    const dir = join(web, "node_modules", name);
    const { version, license, dependencies = {} } = JSON.parse(read(dir, "package.json"));
    for (const dependency of Object.keys(dependencies)) names.add(dependency);
    found.push({ name, version, license, dir });
  }
  return found;
}

/** Those of code that a package carries, such as a C library, are further down. */
function noticesOf({ dir, license, authors = [] }) {
  const texts = readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && NOTICE.test(entry.name) && !/\.(rs|js|ts)$/.test(entry.name))
    .map((entry) => read(entry.parentPath, entry.name).replaceAll("\r\n", "\n").trim());
  const credit = authors.length > 0 ? ` Its authors are ${authors.join(", ")}.` : "";
  return texts.length > 0 ? texts.sort() : [`The package has no licence file. Its manifest gives ${license}.${credit}`];
}

const usersByText = new Map();
for (const part of [...crates(), ...npmPackages()]) {
  for (const text of new Set(noticesOf(part))) {
    usersByText.set(text, [...(usersByText.get(text) ?? []), `${part.name} ${part.version} (${part.license})`]);
  }
}
const sections = [...usersByText].map(([text, users]) => `${"=".repeat(80)}\n${users.join("\n")}\n\n${text}\n`);
const opening = "felt and shuttle contain Rust's standard library (MIT OR Apache-2.0), and the packages below.\n";
process.stdout.write([opening, ...sections].join("\n"));
