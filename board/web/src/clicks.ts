/** A handler that ignores a double click's second click, as the first may have put another button under the pointer. */
export function once(action: (event: MouseEvent) => unknown) {
  return (event: MouseEvent) => {
    if (event.detail < 2) action(event);
  };
}
