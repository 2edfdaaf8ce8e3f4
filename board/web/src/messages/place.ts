/** The address of a part of the Messages view. */
export function placeOf(detail: string): string {
  return detail ? `#messages:${encodeURIComponent(detail).replaceAll("%3A", ":")}` : "#messages";
}
