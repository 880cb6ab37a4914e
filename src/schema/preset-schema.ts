import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { chartKeys, imageName, valueMap } from './addon-schema.ts';
import { groupName, namespaceName, readAuthority } from './fields/address-fields.ts';
import { field } from './fields/field.ts';
import { secretField } from './fields/secret-fields.ts';
import { line, setOf, toggle, word } from './fields/setting-fields.ts';

/** For a preset that is an upstream chart. */
export const chartSettings = z.strictObject(chartKeys);

const enabled = toggle.prefault(true).describe('`false` leaves it out.');

/** For a preset whose objects garboard writes. */
const programSettings = z.strictObject({
  version: word('a version', /^v?\d[\w.-]*$/, 'Write it as in 3.5.0.')
    .optional()
    .describe('The version of its published image.'),
  image: imageName.optional().describe('Another image, with the program as its entry point.'),
  args: z.array(line).optional().describe('Further arguments.'),
  values: valueMap.optional().describe('Merged into its container, as for `resources` or `env`.'),
});

export type ProgramSettings = z.output<typeof programSettings>;

export const ingress = programSettings.extend({
  group: groupName.prefault('infra').describe('The Nodes that take ports 80 and 443.'),
});

const alertmanager = field(
  { title: '`host:port`' },
  (text) =>
    (/:\d+$/.test(text) ? readAuthority(text) : undefined) ??
    new Diagnostic('this is not a host and a port', 'Write it as in alerts.example.com:9093.'),
);

export const monitoring = z.strictObject({
  alertmanagers: setOf(alertmanager).describe(
    'Where alerts are sent, over HTTP. With none, they only show in Prometheus.',
  ),
  volumeClaim: namespaceName
    .optional()
    .describe('A claim in `monitoring` for the data. Without it, the data is in an `emptyDir`.'),
  prometheus: programSettings.prefault({}),
  nodeExporter: programSettings.prefault({}),
  grafana: chartSettings
    .extend({
      enabled,
      adminPassword: secretField('GRAFANA_PASSWORD', { isPassword: true })
        .optional()
        .describe('By default, a random one in the Secret `grafana`.'),
    })
    .prefault({}),
  metricsServer: chartSettings.extend({ enabled }).prefault({}),
});

export const openstackAddons = z.strictObject({
  controller: chartSettings.prefault({}),
  cinder: chartSettings.extend({ enabled }).prefault({}),
});
