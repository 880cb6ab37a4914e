const lastSaid = new Map<string, string>();

/** One line for the journal. */
export function log(who: string, message: string): void {
  lastSaid.set(who, message);
  process.stdout.write(`${who}: ${message}\n`);
}

/** An outage that lasts a day would else fill the journal. */
export function logChange(who: string, message: string): void {
  if (lastSaid.get(who) !== message) log(who, message);
}
