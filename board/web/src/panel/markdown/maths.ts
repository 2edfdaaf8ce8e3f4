/** TeX as MathML, which the browser draws with its own fonts. */
import temml from "temml";
import "temml/dist/Temml-Local.css";

/** TeX that cannot be read stays as it was typed. */
export function typeset(tex: string, element: HTMLElement, displayMode: boolean) {
  try {
    temml.render(tex, element, { displayMode, throwOnError: true, trust: false, maxSize: [20, 300] });
  } catch {
    element.textContent = tex;
  }
}
