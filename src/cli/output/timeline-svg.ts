import { naturalOrder } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { seconds } from './progress.ts';

/** Times are in milliseconds from the start of the run. */
export interface Span {
  row: string;
  label: string;
  summary: string;
  kind: 'work' | 'wait' | 'failed' | 'own';
  start: number;
  end: number;
  /** The spans that it could not start before. */
  after: Span[];
}

const WIDTH = 1000;
const TOP = 58;
const LANE = 17;
const ROW_GAP = 8;
/** About the width of a character of a label. */
const CHARACTER = 6;
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];

const STYLE = `text { font: 10px sans-serif; fill: #1f2328 } .head { font-size: 13px; font-weight: bold } line { stroke: #d8dee4 }
.work { fill: #a8c7f0 } .wait { fill: #e3e7ec } .own { fill: #cfc2ee } .failed { fill: #ff9c94 }
.critical { stroke: #b34700; stroke-width: 1.5 } .critical.work { fill: #ffc58a } .band { fill: #f6f8fa }`;

const LEGEND = {
  work: 'step',
  wait: 'wait',
  own: 'reading and planning',
  'critical work': 'critical path',
  failed: 'failed',
};

const escaped = (text: string): string =>
  text.replace(/\p{Cc}/gu, ' ').replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const lastOf = (spans: Span[]): Span | undefined => spans.toSorted((a, b) => a.end - b.end).at(-1);

/** From the span that ended last, back through whatever each had to wait for longest. */
export function criticalPathOf(spans: Span[]): Span[] {
  const path: Span[] = [];
  for (let span = lastOf(spans); span; span = lastOf(span.after)) path.unshift(span);
  return path;
}

/** Spans that overlap go beneath each other. */
function lanesOf(spans: Span[]): Span[][] {
  const lanes: Span[][] = [];
  for (const span of spans) {
    const free = lanes.find((lane) => lane.every(({ end }) => end <= span.start));
    if (free) free.push(span);
    else lanes.push([span]);
  }
  return lanes;
}

/** A row for each host, between garboard's own and the cluster's. */
export function timelineSvg(title: string, spans: Span[]): string {
  const rank = (row: string): number => Number(row === 'cluster') - Number(row === 'garboard');
  const rows = unique(spans.map(({ row }) => row)).sort((a, b) => rank(a) - rank(b) || naturalOrder(a, b));
  const total = Math.max(lastOf(spans)?.end ?? 0, 1);
  const left = 16 + CHARACTER * Math.max(8, ...rows.map(({ length }) => length));
  const xOf = (ms: number): number => left + ((WIDTH - left - 16) * ms) / total;
  const critical = new Set(criticalPathOf(spans));

  const bar = (span: Span, y: number): string => {
    const [x, width] = [xOf(span.start), Math.max(xOf(span.end) - xOf(span.start) - 1, 1)];
    const room = Math.floor((width - 2) / (CHARACTER - 0.5));
    const tip = `<title>${escaped(span.summary)}: ${seconds(span.end - span.start)}</title>`;
    const box = `<rect class="${critical.has(span) ? 'critical ' : ''}${span.kind}" x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${LANE - 3}" rx="2"/>`;
    const label =
      room >= 4 ? `<text x="${(x + 3).toFixed(1)}" y="${y + 11}">${escaped(span.label.slice(0, room))}</text>` : '';
    return `<g>${tip}${box}${label}</g>`;
  };
  let bottom = TOP;
  const drawn = rows.map((row) => {
    const [top, lanes] = [bottom, lanesOf(spans.filter((span) => span.row === row))];
    bottom += lanes.length * LANE + ROW_GAP;
    return {
      band: `<rect class="band" y="${top - 3}" width="${WIDTH}" height="${lanes.length * LANE + 3}"/><text x="8" y="${top + 11}">${escaped(row)}</text>`,
      bars: lanes.flatMap((lane, index) => lane.map((span) => bar(span, top + index * LANE))),
    };
  });
  const tick = 1000 * (TICKS.find((each) => total / each <= 12_000) ?? 36_000);
  const ticks = Array.from({ length: Math.floor(total / tick) + 1 }, (_, index) => {
    const x = xOf(index * tick).toFixed(1);
    return `<line x1="${x}" x2="${x}" y1="${TOP - 8}" y2="${bottom}"/><text x="${x}" y="${TOP - 12}" text-anchor="middle">${(index * tick) / 1000} s</text>`;
  });
  let legendX = WIDTH - 440;
  const legend = Object.entries(LEGEND).map(([kind, text]) => {
    const x = legendX;
    legendX += 34 + text.length * (CHARACTER - 1);
    return `<rect class="${kind}" x="${x}" y="12" width="14" height="11" rx="2"/><text x="${x + 19}" y="21">${text}</text>`;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${bottom + 4}" viewBox="0 0 ${WIDTH} ${bottom + 4}">`,
    `<style>${STYLE}</style><rect width="100%" height="100%" fill="#fff"/>`,
    `<text class="head" x="8" y="22">${escaped(title)}: ${seconds(total)}</text>`,
    ...legend,
    ...drawn.map(({ band }) => band),
    ...ticks,
    ...drawn.flatMap(({ bars }) => bars),
    '</svg>\n',
  ].join('\n');
}

/** Tells a drawing of garboard's from any other SVG. */
export const isTimeline = (text: string): boolean =>
  /^<svg .*\n<style>[^<]*<\/style>.*\n<text class="head" x="8" y="22">apply of /.test(text);
