import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { familyOf } from '../util/ip.ts';
import { compact } from '../util/lists.ts';
import { quoted } from '../util/words.ts';
import { chartKeys, imageName, valueMap } from './addon-schema.ts';
import { groupName, ipAddress, namespaceName, readAuthority } from './fields/address-fields.ts';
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

const switchOrAddresses = field<boolean | string>(
  { title: '`true`, or an address', type: ['boolean', 'string'] },
  (text) => {
    const { data: isOn } = toggle.safeParse(text);
    if (isOn !== undefined) return isOn;
    const parts = text.split(',');
    const addresses = compact(parts.map((part) => ipAddress.safeParse(part).data));
    return new Set(addresses.map(familyOf)).size === parts.length
      ? addresses.join()
      : new Diagnostic(
          `${quoted(text)} is neither true, false nor an IP address`,
          'Write true, an address, or an IPv4 and an IPv6 address with a comma between.',
        );
  },
);

export const ingress = programSettings.extend({
  group: groupName.prefault('infra').describe('The Nodes that take ports 80 and 443.'),
  loadBalancer: switchOrAddresses
    .optional()
    .describe('Traefik gets [a LoadBalancer Service](load-balancer.md#ingress) instead of host ports.'),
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
