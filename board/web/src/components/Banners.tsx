import type { ComponentChildren } from "preact";

import type { Daemon } from "../api/types";
import { releaseQuarantine } from "../store";
import { count } from "../vocabulary";
import { Glyph, type GlyphName } from "./Icons";
import { Prose, RelativeTime } from "./Text";

function Banner(props: { name: string; glyph: GlyphName; action?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class="banner" data-banner={props.name}>
      <Glyph name={props.glyph} />
      <div>{props.children}</div>
      {props.action}
    </div>
  );
}

export function Banners({ daemon, awaySince }: { daemon: Daemon | undefined; awaySince: number | undefined }) {
  const { quarantine, problems = [] } = daemon ?? {};
  const release = (
    <button class="primary" data-release disabled={awaySince !== undefined} onClick={() => void releaseQuarantine()}>
      Release
    </button>
  );
  return (
    <div class="banners" role="status">
      {awaySince !== undefined && (
        <Banner name="away" glyph="away">
          <b>The daemon is away.</b>{" "}
          {daemon && (
            <>
              This is how things stood <RelativeTime at={awaySince} />, and workers carry on without it.{" "}
            </>
          )}
          The board reconnects by itself; <code>shuttle up</code> starts a stopped daemon.
        </Banner>
      )}
      {quarantine && quarantine.held > 0 && (
        <Banner name="quarantine" glyph="held" action={release}>
          <b>{count(quarantine.held, "armed task")} held back</b>, as {quarantine.cause}. Nothing held starts until you
          release it.
        </Banner>
      )}
      {problems.length > 0 && (
        <Banner name="problems" glyph="alert">
          <details open={problems.length <= 2}>
            <summary>
              <b>{count(problems.length, "problem")} to mend</b>
            </summary>
            <ul tabIndex={0}>
              {problems.map((problem) => (
                <li key={problem} data-problem>
                  <Prose text={problem} />
                </li>
              ))}
            </ul>
          </details>
        </Banner>
      )}
      {daemon?.stores.length === 0 && (
        <Banner name="welcome" glyph="drafts">
          <b>No project yet.</b> Run <code>shuttle up</code> in a project’s folder, and its tasks appear here.
        </Banner>
      )}
    </div>
  );
}
