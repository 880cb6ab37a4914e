const MINUTE = 60;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const AMOUNT = String.raw`(\d{1,9}(?:\.\d{1,9})?)`;
const DURATION = new RegExp(
  `^(?:${AMOUNT} ?d ?)?(?:${AMOUNT} ?h ?)?(?:${AMOUNT} ?m ?)?(?:${AMOUNT} ?s)?$|^${AMOUNT}$`,
  'i',
);

/** Seconds in `90`, `90s`, `5m`, `1h`, `30d` or `1m30s`. Undefined for other text, for zero and past `maximum` seconds. */
export function parseDuration(text: string, maximum = DAY): number | undefined {
  const [, days = 0, hours = 0, minutes = 0, seconds = 0, bare = 0] = DURATION.exec(text.trim()) ?? [];
  const total = Number(days) * DAY + Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) + Number(bare);
  return total > 0 && total <= maximum ? total : undefined;
}
