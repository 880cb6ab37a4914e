export interface Sample {
  name: string;
  labels?: Record<string, string>;
  value: number;
}

/** Gauges, in Prometheus's text format. */
export function metricsText(samples: Sample[]): string {
  const lineOf = ({ name, labels = {}, value }: Sample): string => {
    const pairs = Object.entries(labels).map(
      ([label, text]) => `${label}="${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`,
    );
    return `garboard_${name}${pairs.length > 0 ? `{${pairs.join()}}` : ''} ${value}\n`;
  };
  return [...new Set(samples.map(({ name }) => name))]
    .flatMap((name) => [`# TYPE garboard_${name} gauge\n`, ...samples.filter((each) => each.name === name).map(lineOf)])
    .join('');
}
