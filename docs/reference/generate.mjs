// Writes the pages beside this file, from the programs' help and board/openapi.json. It builds nothing.
// usage: node generate.mjs FOLDER_OF_PROGRAMS [--check]

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

const HERE = import.meta.dirname;
const GENERATED = "<!-- `make docs` writes this page from the code. -->";

/** Keeps `<` and `*` as text, outside code. */
const prose = (text) => text.replace(/`[^`]*`|[<*]/g, (found) => (found.length > 1 ? found : `\\${found}`));
const oneLine = (text = "") => text.trim().replace(/\s+/g, " ");
const bullet = (name, text) => `- ${name}${text && `: ${prose(oneLine(text))}`}`;

/** The entries of a section of clap's help, as pairs of a name and what it does. */
function entries(section = "") {
  return [...section.matchAll(/^ {2,6}(\S+(?: \S+)*)(.*(?:\n(?: {8}.*)?)*)/gm)].map(([, name, text]) => [name, text]);
}

function commandSections(program, words) {
  const help = execFileSync(program, [...words.slice(1), "--help"], { encoding: "utf8", env: { HOME: HERE } });
  const [about, usage, rest] = help.split(/^Usage: (.*(?:\n .*)*)/m);
  const [, ...parts] = rest.split(/^(\S.*?):(?:\n| )/m);
  const sections = new Map(parts.flatMap((title, at) => (at % 2 ? [] : [[title, parts[at + 1]]])));
  const isTop = words.length === 1;
  const verbs = entries(sections.get("Commands")).filter(([verb]) => verb !== "help");
  const flags = [...sections]
    .filter(([title]) => /^Arguments$|options$/i.test(title) && (isTop || title !== "Global options"))
    .flatMap(([, section]) => entries(section))
    .filter(([name]) => name !== "-h, --help");
  const examples = sections.get("Examples")?.replace(/^ {2}/gm, "").trim();
  const own = [
    isTop ? `# ${words[0]}: every verb and flag\n\n${GENERATED}` : `${"#".repeat(words.length)} ${words.join(" ")}`,
    ...about.trim().split("\n\n").map((paragraph) => prose(oneLine(paragraph))),
    ["```text", ...usage.split("\n").map(oneLine), "```"].join("\n"),
    flags.map(([name, text]) => bullet(`\`${name}\``, text.trim())).join("\n"),
    isTop ? verbs.map(([verb]) => `[${verb}](#${words[0]}-${verb})`).join(", ") : examples && `\`\`\`sh\n${examples}\n\`\`\``,
  ];
  return [...own, ...verbs.flatMap(([verb]) => commandSections(program, [...words, verb]))];
}

function apiSections({ paths, components }) {
  const nameOf = (schema) => schema.$ref?.split("/").at(-1);
  const lookUp = (schema) => components.schemas[nameOf(schema)] ?? schema;
  const choicesOf = (schema) => (schema.oneOf ?? schema.anyOf)?.filter((choice) => choice.type !== "null");

  function typeOf(schema) {
    const { enum: values, items, type = "any" } = lookUp(schema);
    if (values) return values.filter((value) => value !== null).map((value) => `\`${value}\``).join(", ");
    if (items) return `list of ${typeOf(items)}`;
    return nameOf(schema) ?? choicesOf(schema)?.map(typeOf).join(" or ") ?? [type].flat().filter((name) => name !== "null").join(" or ");
  }

  const field = (name, schema, isRequired, text = "") => bullet(`\`${name}\` (${typeOf(schema)}${isRequired ? "; required" : ""})`, text);

  /** Each property, through `allOf`, as its name, its schema and whether it is required. */
  function propertiesOf(schema) {
    const { allOf = [], properties = {}, required = [] } = lookUp(schema);
    return [...Object.entries(properties).map(([name, it]) => [name, it, required.includes(name)]), ...allOf.flatMap(propertiesOf)];
  }

  function formsOf(schema) {
    const { allOf = [], oneOf = [] } = lookUp(schema);
    return [...oneOf.map(propertiesOf), ...allOf.flatMap(formsOf)];
  }

  /** A body may have several forms, which a field with only one value tells apart. */
  function fields(schema) {
    const isTag = ([, it]) => it.enum?.length === 1;
    const label = ([name, it, isRequired]) => (isTag([name, it]) ? `\`${name}: ${it.enum[0]}\`` : `\`${name}\`${isRequired ? " (required)" : ""}`);
    const forms = formsOf(schema);
    const ofForms = forms.flat().filter((property) => !isTag(property));
    const all = [...propertiesOf(schema), ...ofForms.map(([name, it]) => [name, it, false])];
    return [
      ...all
        .filter(([name], at) => all.findIndex(([other]) => other === name) === at)
        .map(([name, it, isRequired]) => field(name, it, isRequired, it.description)),
      ...forms.map((form) => `- One form has ${form.sort((a, b) => isTag(b) - isTag(a)).map(label).join(", ")}`),
    ];
  }

  function answer([status, { description, content = {} }]) {
    const shapes = Object.entries(content).map(([type, { schema }]) => (type === "application/json" && schema ? typeOf(schema) : type));
    return [status, ...shapes, description && `(${prose(oneLine(description))})`].filter(Boolean).join(" ");
  }

  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { summary, description, parameters = [], requestBody, responses }]) => [
      `## ${method.toUpperCase()} ${path}`,
      prose(oneLine([summary, description].join(" "))),
      [
        ...parameters.map((it) => field(it.in === "query" ? `?${it.name}` : it.name, it.schema, it.required, it.description)),
        ...fields(requestBody?.content["application/json"]?.schema ?? {}),
      ].join("\n"),
      `Answers: ${Object.entries(responses).map(answer).join("; ")}`,
    ]),
  );
  const opening =
    "Routes are below `/api/v1`. A name after `?` goes in the query, and the other fields in a JSON body. " +
    "[openapi.json](../../board/openapi.json) has each named shape, and [the API's page](../api.md) what the routes have in common.";
  return ["# The API: every route", GENERATED, opening, ...routes];
}

const [programs, flag] = process.argv.slice(2);
const pages = {
  "felt.md": commandSections(resolve(programs, "felt"), ["felt"]),
  "shuttle.md": commandSections(resolve(programs, "shuttle"), ["shuttle"]),
  "api.md": apiSections(JSON.parse(readFileSync(join(HERE, "../../board/openapi.json"), "utf8"))),
};
for (const [name, sections] of Object.entries(pages)) {
  const [path, text] = [join(HERE, name), `${sections.filter(Boolean).join("\n\n")}\n`];
  if (flag !== "--check") {
    writeFileSync(path, text);
  } else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
    process.stderr.write(`docs/reference/${name} is out of date; run \`make docs\`\n`);
    process.exitCode = 1;
  }
}
