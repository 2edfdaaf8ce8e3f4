/** What the fleet's runs have used: by day, agent, host and task, and against each daily budget. */
import type { ComponentChildren } from "preact";

import { hashOf } from "../address";
import { type Used, compact, tokensIn, total } from "../amounts";
import { useCards, useFleet, useMovement } from "../api/fleet";
import type { Schemas } from "../api/types";
import { Lesson, Segments, Silent } from "../components/Report";
import { addDays, dayName, startOf } from "../days";
import { useStore } from "../store";
import { Bars, Swatch } from "./Bars";
import { Few } from "./Few";
import { MEASURES, type Measure, figure, joined, largestFirst } from "./measures";
import "./usage.css";

const PERIODS = [7, 30, 90] as const;

type Labelled = Used & { id: string; key: string; label: ComponentChildren };

function Table({ noun, lines, measures, measure }: { noun: string; lines: readonly Labelled[]; measures: readonly Measure[]; measure: Measure }) {
  const most = lines.reduce((most, line) => Math.max(most, measure.of(line)), 0);
  return (
    <section aria-label={`By ${noun}`}>
      <Few items={largestFirst(lines, measure)} noun={noun}>
        {(shown) => (
          <div class="box">
            <table>
              <thead>
                <tr>
                  <th>By {noun}</th>
                  <td class="share wide" />
                  {["Input", "Output", "Cache"].map((title) => <th key={title} class="wide">{title}</th>)}
                  {measures.map((each) => <th key={each.title} aria-sort={each === measure ? "descending" : undefined}>{each.title}</th>)}
                </tr>
              </thead>
              <tbody>
                {shown.map((line) => (
                  <tr key={line.key} data-line={line.id}>
                    <th scope="row">{line.label}</th>
                    <td class="share wide"><i style={{ width: `${(100 * measure.of(line)) / (most || 1)}%` }} /></td>
                    {[line.tokens.input, line.tokens.output, line.tokens.cache_read + line.tokens.cache_write].map((tokens, index) => <td key={index} class="wide">{compact(tokens)}</td>)}
                    {measures.map((each) => <td key={each.title} data-sorted={each === measure || undefined}>{figure(each, line)}</td>)}
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
      </Few>
    </section>
  );
}

function Budget({ origin, usage: { daily_budget, spent_today } }: { origin: string; usage: Schemas["Usage"] }) {
  if (!daily_budget) return null;
  const parts = [["tokens", MEASURES.tokens], ["time_ms", MEASURES.time], ["runs", MEASURES.runs]] as const;
  return (
    <div class="box allowance" data-budget={origin}>
      <b>Today’s budget on {origin}</b>
      {parts.map(([key, { title, words }]) => {
        const [most, spent] = [daily_budget[key], spent_today?.[key] ?? 0];
        if (typeof most !== "number") return null;
        const share = most > 0 ? Math.min(1, spent / most) : 1;
        return (
          <p key={key} data-near={share >= 0.9 || undefined}>
            {title} <span>{words(spent)} of {words(most)}</span>
            <i><i style={{ width: `${100 * share}%` }} /></i>
          </p>
        );
      })}
    </div>
  );
}

export default function Usage({ detail }: { detail: string }) {
  const { rows, today } = useStore();
  const cardOf = useCards(rows);
  const [period, wanted] = detail.split(":");
  const length = PERIODS.find((days) => `${days}d` === period) ?? PERIODS[0];
  const first = addDays(today, 1 - length);
  const answers = useFleet<Schemas["Usage"]>("/usage", { since_ms: String(startOf(first)) }, useMovement(rows));
  const { heard, hasPeers } = answers;

  const sum = total(heard.map(([, usage]) => usage.total));
  const offered = Object.entries<Measure>(MEASURES).filter(([name]) => name !== "cost" || sum.cost !== null);
  // A plain program keeps no count of tokens.
  const [name, measure] = offered.find(([name]) => name === wanted) ?? (tokensIn(sum) > 0 ? ["tokens", MEASURES.tokens] : ["time", MEASURES.time]);
  const shared = { measure, measures: offered.map(([, measure]) => measure) };

  // An agent keeps its colour from one measure to the next.
  const agents = largestFirst(joined(heard.flatMap(([, usage]) => usage.by_agent)), MEASURES.tokens);
  const dated = heard.flatMap(([, usage]) => usage.by_day);
  // A host in another zone may have a day on either side.
  const days = [...new Set([...Array.from({ length }, (_, index) => addDays(first, index)), ...dated.map(({ name }) => name)])].sort().map((day) => ({
    day,
    lines: joined(dated.filter(({ name }) => name === day).flatMap(({ agents = {} }) => Object.entries(agents).map(([name, used]) => ({ ...used, name })))),
  }));
  const tasks = heard.flatMap(([origin, usage]) =>
    usage.by_fiber.map((line): Labelled => {
      const row = cardOf(origin, line.uid ?? "") ?? cardOf(origin, line.name);
      const title = row?.card.address ? <a href={hashOf({ origin, fiber: row.card.address, tab: "runs" })}>{row.fiber.name}</a> : line.name;
      return { ...line, id: line.name, key: `${origin} ${line.uid ?? line.name}`, label: <>{title} {hasPeers && <small>{origin}</small>}</> };
    }),
  );

  return (
    <div class="page report usage" aria-busy={!answers.isKnown}>
      <div class="period">
        <h2>Usage since {dayName(first)}</h2>
        <Segments label="Period" links={PERIODS.map((days) => ({ title: `${days} days`, href: `#usage:${days}d${name === wanted ? `:${name}` : ""}`, isCurrent: days === length }))} />
      </div>
      <Silent answers={answers} lack="Runs" />
      {sum.runs > 0 && (
        <div class="box">
          <nav class="measures" aria-label="Measure">
            {offered.map(([key, each]) => (
              <a key={key} href={`#usage:${length}d:${key}`} aria-current={each === measure ? "page" : undefined} data-measure={key}>
                {each.title} <b>{figure(each, sum)}</b>
              </a>
            ))}
          </nav>
          <div>
            <Bars days={days} agents={agents.map(({ name }) => name)} measure={measure} />
            <ul class="totals">
              {agents.map(({ name }, place) => <li key={name}><Swatch place={place} />{name}</li>)}
            </ul>
          </div>
        </div>
      )}
      {sum.unpriced_tokens > 0 && (
        <p class="aside">
          {sum.cost === null ? "To see what this cost, " : `The cost leaves out ${compact(sum.unpriced_tokens)} tokens, as a + shows. To count them, `}
          <a href="#settings:prices">set your prices</a>.
        </p>
      )}
      {heard.map(([origin, usage]) => <Budget key={origin} origin={origin} usage={usage} />)}
      {sum.runs > 0 && (
        <>
          <Table noun="agent" lines={agents.map((line, place) => ({ ...line, id: line.name, key: line.name, label: <><Swatch place={place} />{line.name}</> }))} {...shared} />
          {hasPeers && <Table noun="host" lines={heard.map(([origin, usage]) => ({ ...usage.total, id: origin, key: origin, label: origin }))} {...shared} />}
          <Table noun="task" lines={tasks} {...shared} />
        </>
      )}
      {answers.isKnown && heard.length > 0 && sum.runs === 0 && (
        <Lesson glyph="usage" title="Nothing ran in this period">
          Each run’s tokens and time are counted here, by day, agent and task. In Settings you can <a href="#settings:limits">set a daily budget</a>, and{" "}
          <a href="#settings:prices">your prices</a> to see what it costs.
        </Lesson>
      )}
    </div>
  );
}
