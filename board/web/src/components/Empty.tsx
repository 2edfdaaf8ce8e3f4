import { Prose } from "./Text";

export function Empty({ text }: { text: string }) {
  return (
    <p class="nothing">
      <Prose text={text} />
    </p>
  );
}
