/** The report, and the files that workers have sent. None of them runs as the board. */
import { useState } from "preact/hooks";

import type { Opened } from "../address";
import { url, useFetched } from "../api/get";
import type { Row, Schemas } from "../api/types";
import { Empty } from "../components/Empty";
import { Failure } from "../components/Failure";
import { Markdown, Place } from "./markdown/Markdown";

const IMAGE = /\.(png|jpe?g|gif|webp|avif|svg)$/i;
const PAGE = /\.html?$/i;
const LARGEST_TEXT = 500_000;

export function Files({ opened, row, report }: { opened: Opened; row: Row | undefined; report: string | null | undefined }) {
  const { origin } = opened;
  const sent = useFetched<Schemas["SentFileFeed"]>("/sent-files", { origin, uid: row?.fiber.id ?? opened.fiber }, [row]);
  const paths = [...new Set([...(report ? [report] : []), ...(sent.value?.files.map((file) => file.fullPath) ?? [])])];
  const [chosen, choose] = useState<string>();
  const path = chosen ?? paths[0];
  const info = useFetched<Schemas["FileInfo"]>("/file-info", path === undefined ? undefined : { origin, path }, [row]);
  if (path === undefined) {
    if (!sent.value) return <Failure text={sent.failure} />;
    return <Empty text="A `report.html` beside the fiber shows here, as does what a worker sends with `shuttle send-file`." />;
  }

  const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
  const address = url("/file", { origin, path, at: String(info.value?.mtime) });
  return (
    <div class="files">
      <div class="bar">
        <div class="choices">
          {paths.map((each) => (
            <button key={each} title={each} aria-pressed={each === path} onClick={() => choose(each)}>
              {nameOf(each)}
            </button>
          ))}
        </div>
        {info.value?.exists && (
          <a href={address} download={nameOf(path)}>
            Download
          </a>
        )}
      </div>
      {!info.value?.exists ? (
        <Failure text={info.value ? `${path} is no longer there` : info.failure} />
      ) : IMAGE.test(path) ? (
        <img src={address} alt={nameOf(path)} />
      ) : PAGE.test(path) ? (
        <iframe key={address} src={address} title={nameOf(path)} sandbox="allow-scripts" />
      ) : (
        <TextFile key={address} origin={origin} path={path} size={info.value.size ?? 0} />
      )}
    </div>
  );
}

function TextFile({ origin, path, size }: { origin: string; path: string; size: number }) {
  const isSmall = size <= LARGEST_TEXT;
  const { value: text = "", failure } = useFetched<string>("/file", isSmall ? { origin, path } : undefined);
  if (!isSmall || /[\0\ufffd]/.test(text)) return <Empty text="The board cannot show this file. Download it to look." />;
  return (
    <div class="scroll" tabIndex={0} role="region" aria-label="The file">
      <Failure text={failure} />
      <Place.Provider value={{ origin, dir: path.slice(0, path.lastIndexOf("/")) }}>
        {/\.md$/i.test(path) ? <Markdown text={text} /> : <samp class="verbatim">{text}</samp>}
      </Place.Provider>
    </div>
  );
}
