import { type Family, familyOf, rangesOf } from '../../util/ip.ts';
import { hasVariable, variablesIn } from '../core/placeholders.ts';
import { type Draft, type Entry, type Plain, shownPath } from './draft.ts';

/** It only has to pass the checksum. Nothing is ever encrypted to it. */
const RECIPIENT = 'age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p';

function hostFamily(draft: Draft): Family {
  for (let index = 0; draft.entryAt(['hosts', index, 'name']); index++) {
    const ip = draft.textAt(['hosts', index, 'ip']) ?? '';
    if (!hasVariable(ip)) return familyOf(ip);
  }
  return familyOf(rangesOf(draft.textAt('network.pods') ?? '')[0] ?? '');
}

/** The hosts' family, and the other if the source's ranges have both. */
export function clusterFamilies(draft: Draft): Family[] {
  const first = hostFamily(draft);
  const isDual = ['network.pods', 'network.services'].some((key) => rangesOf(draft.textAt(key) ?? '').length > 1);
  return isDual ? [first, first === 4 ? 6 : 4] : [first];
}

/**
 * Gives each variable a value for the checks alone, from reserved ranges that no real site uses. An optional key that
 * holds one is left unchecked.
 */
export function standIns(draft: Draft): (entry: Entry) => Plain | undefined {
  const families = clusterFamilies(draft);
  const [family = 4] = families;
  const numbers = new Map<string, number>();
  const address = (number: number, kind: Family): string =>
    kind === 4
      ? `240.${number >> 16}.${(number >> 8) & 255}.${number & 255}`
      : `3fff::${(number >> 16).toString(16)}:${(number & 0xffff).toString(16)}`;
  const share = (key: string, least: number, most: number, usual: number): number => {
    const prefix = Number(draft.textAt(key));
    return prefix >= least && prefix <= most ? prefix : usual;
  };
  const pods = {
    4: `241.0.0.0/${Math.max(8, share('network.nodePrefix', 16, 28, 24) - 16)}`,
    6: `3fff:1::/${share('network.nodePrefix6', 48, 120, 64) - 16}`,
  };
  const services = { 4: '242.0.0.0/16', 6: '3fff:2::/112' };

  return ({ path, value }) => {
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    if (variablesIn(text).length === 0) return value;
    const number = numbers.get(text) ?? numbers.size + 1;
    numbers.set(text, number);
    const key = shownPath(path);
    if (key === 'hosts[].name') return `stand-in-${number}`;
    if (/^(hosts\[\]\.(ip|externalIp)|api\.address)$/.test(key)) return address(number, family);
    if (key === 'hosts[].secondaryIp') return address(number, family === 4 ? 6 : 4);
    if (key === 'hosts[].ssh.port') return `${1024 + (number % 64_000)}`;
    if (key === 'network.pods') return families.map((each) => pods[each]).join(',');
    if (key === 'network.services') return families.map((each) => services[each]).join(',');
    if (key === 'openstack.subnetRange') return '243.0.0.0/24';
    // The CA is a file, which no text can stand in for.
    if (/^openstack\.(?!ca$)/.test(key)) return /\.(count|size|bootTimeout)$/.test(key) ? '1' : `stand-in-${number}`;
    if (key === 'backup.recipients') return RECIPIENT;
    if (/^proxy\.https?$|\.issuerUrl$/.test(key)) return 'https://stand-in.invalid';
    return /^name$|\.(password|accessKeyId|secretAccessKey|username|clientId|ssh\.address|labels|staticLabels)$/.test(
      key,
    )
      ? `stand-in-${number}`
      : undefined;
  };
}
