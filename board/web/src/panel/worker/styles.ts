/**
 * xterm.js writes style elements and attributes, which the page's policy refuses. Until the returned
 * function is called, those that it makes do the same through the style API, which the policy allows.
 *
 * Its `documentOverride` option would be neater, but does not reach all of them.
 */
export function redirectStyles(): () => void {
  const create: (tag: string) => HTMLElement = Document.prototype.createElement.bind(document);
  const sheets: CSSStyleSheet[] = [];
  const createElement = (tag: string) => {
    const element = create(tag === "style" ? "template" : tag);
    if (tag === "style") {
      const sheet = new CSSStyleSheet();
      sheets.push(sheet);
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
      Object.defineProperty(element, "textContent", { set: (rules: string) => sheet.replaceSync(rules) });
    } else if (tag === "span") element.setAttribute = setAttribute;
    return element;
  };
  Object.defineProperty(document, "createElement", { value: createElement, configurable: true });
  return () => {
    Reflect.deleteProperty(document, "createElement");
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
  };
}

function setAttribute(this: HTMLElement, name: string, value: string) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}
