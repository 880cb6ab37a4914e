import type { Webhook } from '../../../cluster/upkeep/settings.ts';
import { isoTime } from '../../../util/time.ts';
import type { Told } from './surroundings.ts';

type News = Told[string];

const MAX_LINES = 20;

/** The body of one request. `news` are the alerts that have started or ended. */
export function messageFor(
  format: Webhook['format'],
  cluster: string,
  news: News[],
  firing: News[],
  now: number,
): object {
  if (format === 'text') return { text: textOf(cluster, news) };
  return [...firing, ...news.filter(({ isFiring }) => !isFiring)].map(({ alert, isFiring, since }) => ({
    labels: { alertname: alert.name, cluster, ...alert.labels, severity: alert.severity },
    annotations: { summary: alert.summary },
    startsAt: isoTime(Math.min(since, now)),
    ...(!isFiring && { endsAt: isoTime(now) }),
  }));
}

function textOf(cluster: string, news: News[]): string {
  const lines = news.map(
    ({ alert, isFiring }) => `[${cluster}] ${isFiring ? 'FIRING' : 'RESOLVED'} ${alert.name}: ${alert.summary}`,
  );
  const more = lines.length > MAX_LINES ? [`[${cluster}] and ${lines.length - MAX_LINES} more`] : [];
  // In Slack's format these three make links and mentions.
  return [...lines.slice(0, MAX_LINES), ...more]
    .join('\n')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
}
