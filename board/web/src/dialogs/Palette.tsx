/** Every command and card, by a few letters of its name. */
import { useLayoutEffect, useState } from "preact/hooks";

import { open } from "../address";
import { matches, wordsOf } from "../arrange";
import { Glyph, type GlyphName } from "../components/Icons";
import { columnOf } from "../resting";
import { type State, move, openMoves, showDialog, useStore } from "../store";
import { COLUMNS, MOVES, VIEWS, moveLabel } from "../vocabulary";
import { Modal } from "./Modal";

const MOST_CARDS = 30;

interface Command {
  title: string;
  glyph: GlyphName;
  note?: string;
  key?: string;
  run: () => unknown;
}

function commands({ rows }: State, focused: string, words: readonly string[]): Command[] {
  const row = rows.get(focused);
  const moves = openMoves(focused).map((target) => ({
    title: moveLabel(row?.card.column ?? "drafts", target),
    glyph: target,
    note: row?.fiber.name,
    key: MOVES[target].key,
    run: () => move(focused, target),
  }));
  // A move never comes first, where a stray Enter would make it.
  const fixed: Command[] = [
    { title: "New task", glyph: "add", key: "c", run: () => showDialog("capture") },
    ...moves,
    ...VIEWS.map(({ title, hash }) => ({ title: `Go to ${title}`, glyph: "go" as const, run: () => (location.hash = hash) })),
  ];
  const cards = words.length === 0 ? [] : [...rows.values()].filter((row) => row.card.address && matches(row, words));
  return [
    ...fixed.filter(({ title }) => words.every((word) => title.toLowerCase().includes(word))),
    ...cards.slice(0, MOST_CARDS).map((row) => ({
      title: row.fiber.name,
      glyph: columnOf(row),
      note: COLUMNS[columnOf(row)].title,
      run: () => open({ origin: row.origin, fiber: row.card.address }),
    })),
  ];
}

export default function Palette() {
  const state = useStore();
  const [focused] = useState(() => document.activeElement?.closest<HTMLElement>("[data-key]")?.dataset.key ?? "");
  const [{ text, place }, setQuery] = useState({ text: "", place: 0 });
  const found = commands(state, focused, wordsOf(text));
  const chosen = Math.min(place, found.length - 1);
  useLayoutEffect(() => document.getElementById(`command-${chosen}`)?.scrollIntoView({ block: "nearest" }), [chosen]);
  const run = (command: Command | undefined) => {
    if (!command) return;
    showDialog(undefined);
    command.run();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length > 0) setQuery({ text, place: (chosen + step + found.length) % found.length });
    else if (event.key === "Enter" && !event.isComposing) run(found[chosen]);
    else return;
    event.preventDefault();
  };

  return (
    <Modal label="Commands">
      <div class="line">
        <input
          role="combobox"
          aria-label="Command or task"
          aria-expanded={found.length > 0}
          aria-controls="commands"
          aria-activedescendant={found.length > 0 ? `command-${chosen}` : undefined}
          placeholder="Type a command, or find a task"
          value={text}
          onInput={(event) => setQuery({ text: event.currentTarget.value, place: 0 })}
          onKeyDown={onKeyDown}
        />
      </div>
      <ul id="commands" class="commands" role="listbox" aria-label="Matches" hidden={found.length === 0}>
        {found.map((command, index) => (
          <li
            key={index}
            id={`command-${index}`}
            role="option"
            aria-selected={index === chosen}
            onPointerMove={() => index !== chosen && setQuery({ text, place: index })}
            onClick={() => run(command)}
          >
            <Glyph name={command.glyph} />
            <b>{command.title}</b>
            <span>{command.note}</span>
            {command.key && <kbd>{command.key}</kbd>}
          </li>
        ))}
      </ul>
      {found.length === 0 && <p class="commands">No command or task matches.</p>}
    </Modal>
  );
}
