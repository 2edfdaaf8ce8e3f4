import { Glyph } from "./Icons";
import { Prose } from "./Text";

export function Failure({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <p class="why held" role="alert">
      <Glyph name="alert" />
      <span>
        <Prose text={text.charAt(0).toUpperCase() + text.slice(1).replace(/(?<=\w)$/, ".")} />
      </span>
    </p>
  );
}
