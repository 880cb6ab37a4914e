import { CONFIG } from '../cluster/paths.ts';
import { type SetupUnit, scriptPath } from '../cluster/units.ts';
import { textOf } from '../util/secret.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { NOTICE, textFile } from './files.ts';
import namesScript from './scripts/names.sh?raw';
import trustScript from './scripts/trust.sh?raw';
import { unitPath } from './unit-file.ts';

/** Stopping it undoes nothing, so a restart only applies the script again. */
export function setupPart(unit: SetupUnit, script: string, order: string[], inputs: DesiredFile[]): Part {
  const lines = [
    '[Unit]',
    ...order,
    '',
    '[Service]',
    'Type=oneshot',
    'RemainAfterExit=yes',
    `ExecStart=/bin/bash ${scriptPath(unit)} apply`,
    `ExecReload=/bin/bash ${scriptPath(unit)} apply`,
    'Restart=on-failure',
    'RestartSec=2',
    '',
    '[Install]',
    'WantedBy=multi-user.target',
  ];
  const files = [
    textFile(unitPath(unit), `${NOTICE}${lines.join('\n')}\n`, 0o644),
    textFile(scriptPath(unit), script, 0o755),
  ];
  return { unit, inputs: [...files, ...inputs] };
}

/** Go programs read the trust store once, so this is also an input of those that call outside servers. */
export function trustedCasFile({ trustedCas }: ClusterSpec): DesiredFile[] {
  return trustedCas.length > 0 ? [textFile(`${CONFIG}/trusted-cas.crt`, trustedCas.map(textOf).join(''), 0o644)] : [];
}

export function renderTrust(cluster: ClusterSpec): Part | undefined {
  const inputs = trustedCasFile(cluster);
  const order = ["Description=The site's CAs in the trust store", 'Before=containerd.service kube-apiserver.service'];
  return inputs.length > 0 ? setupPart('garboard-trust', trustScript, order, inputs) : undefined;
}

export function renderNames({ names }: ClusterSpec, host: HostSpec): Part | undefined {
  const { name, externalIp, domain = names.domain } = host;
  const own = [
    externalIp ?? '127.0.0.1',
    ...(domain && !name.endsWith(`.${domain}`) ? [`${name}.${domain}`] : []),
    name,
  ];
  const lines = [...(externalIp || domain ? [own] : []), ...names.entries.map((entry) => [entry.ip, ...entry.names])];
  if (lines.length === 0) return undefined;
  // cloud-init may write /etc/hosts anew at each boot.
  const order = ["Description=The site's lines in /etc/hosts", 'After=cloud-init.service', 'Before=containerd.service'];
  const text = lines.map((words) => `${words.join(' ')}\n`).join('');
  return setupPart('garboard-names', namesScript, order, [textFile(`${CONFIG}/hosts`, text, 0o644)]);
}
