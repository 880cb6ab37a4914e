import { BUILT_IN_GROUPS, labelsOf, layersOf } from '../../cluster/node-layers.ts';
import { editableSettings } from '../../components/index.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { applyEdits } from '../../render/edits/apply.ts';
import { systemSettings } from '../../schema/host-settings-schema.ts';
import { nodeLayer } from '../../schema/node-schema.ts';
import { isControlPlane, isEtcd, isNode, isStorage, joinsByScript } from '../../schema/roles.ts';
import { unique } from '../../util/lists.ts';
import { nearest } from '../../util/suggest.ts';
import { listed } from '../../util/words.ts';
import { diagnosticIf, type PlacedHost, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

const NODE_KEYS = [
  ...nodeLayer.keyof().options.filter((key) => !Object.hasOwn(systemSettings, key)),
  'joinAddresses',
  'kubectl',
] as const;

export function nodeDiagnostics(site: ReadableSite): DiagnosticAt<Path>[] {
  const others = new Map(site.hosts.filter((host) => !isControlPlane(host)).map(({ ip, name }) => [ip, name]));
  return [
    ...groupDiagnostics(site),
    ...dnsLabelDiagnostics(site),
    ...editDiagnostics(site),
    ...site.hosts.flatMap((host) => [
      ...roleDiagnostics(host),
      ...(host.joinAddresses ?? []).flatMap((ip, index) =>
        diagnosticIf(
          others.has(ip),
          [...host.path, 'joinAddresses', index],
          `${others.get(ip)} runs no API server at ${ip}`,
          'Use the addresses of control-plane hosts or of a load balancer.',
        ),
      ),
    ]),
  ];
}

function roleDiagnostics(host: PlacedHost): DiagnosticAt<Path>[] {
  const { path, disks = {}, etcdCertificate } = host;
  const idle = (isSet: unknown, keys: Path, role: string): DiagnosticAt<Path>[] =>
    diagnosticIf(isSet, [...path, ...keys], `this key has no effect on a host that is not ${role}`, 'Remove it.');
  return [
    ...(isNode(host) ? [] : NODE_KEYS.flatMap((key) => idle(host[key], [key], 'a Node'))),
    ...idle(!isNode(host) && disks.images, ['disks', 'images'], 'a Node'),
    ...idle(!isEtcd(host) && disks.etcd, ['disks', 'etcd'], 'an etcd member'),
    ...idle(!isNode(host) && !isStorage(host) && disks.storage, ['disks', 'storage'], 'a Node or a storage host'),
    ...idle(!isEtcd(host) && etcdCertificate, ['etcdCertificate'], 'an etcd member'),
    ...diagnosticIf(
      joinsByScript(host) && host.roles.some((role) => role !== 'worker'),
      [...path, 'join'],
      'only a host whose one role is worker can join by script',
      'Remove the key, or the other roles.',
    ),
    ...idle(joinsByScript(host) && Object.values(host.ssh).some(Boolean), ['ssh'], 'reached over SSH'),
    ...Object.entries(disks).flatMap(([use, device], _, all) => {
      const [first] = all.find(([, other]) => other === device) ?? [];
      return diagnosticIf(
        first !== use,
        [...path, 'disks', use],
        `this disk is already used by disks.${first}`,
        'Use another.',
      );
    }),
  ];
}

function groupDiagnostics({
  groups,
  hosts,
  roster,
  dns,
  firewall,
  loadBalancer,
  openstack,
}: ReadableSite): DiagnosticAt<Path>[] {
  if (!groups) return [];
  const known = unique([...BUILT_IN_GROUPS, ...Object.keys(groups)]);
  const unknown = (name: string | undefined, path: Path): DiagnosticAt<Path>[] => {
    if (name === undefined || known.includes(name)) return [];
    const near = nearest(name, known);
    return diagnosticIf(
      true,
      path,
      `there is no group ${name}`,
      near ? `Did you mean ${near}?` : `Add it to groups, or use ${listed(known, 'or')}.`,
    );
  };
  return [
    ...hosts.flatMap(({ group, path }) => unknown(group, [...path, 'group'])),
    ...unknown(loadBalancer?.group, ['loadBalancer', 'group']),
    ...Object.entries(openstack?.pools ?? {}).flatMap(([name, { group }]) =>
      unknown(group, ['openstack', 'pools', name, 'group']),
    ),
    ...(['allow', 'deny'] as const).flatMap((list) =>
      (firewall?.[list] ?? []).flatMap((entry, index) =>
        entry.groups.flatMap((name) => unknown(name, ['firewall', list, index, 'groups'])),
      ),
    ),
    ...diagnosticIf(
      dns?.group && roster && !roster.some((host) => isNode(host) && host.group === dns.group),
      ['dns', 'group'],
      `no Node is in the group ${dns?.group}, so CoreDNS cannot be scheduled`,
      'Put a host in that group, or remove the key.',
    ),
  ];
}

function dnsLabelDiagnostics({ nodes, groups, dns, hosts }: ReadableSite): DiagnosticAt<Path>[] {
  if (!nodes || !groups || !dns?.group) return [];
  return hosts.flatMap((host) =>
    diagnosticIf(
      host.group === dns.group && labelsOf(layersOf({ nodes, groups }, host)).all.type !== dns.group,
      [...host.path, 'group'],
      `CoreDNS finds its group by the label type=${dns.group}, which this host overrides`,
      'Remove the label type from the host and its group.',
    ),
  );
}

/** Each group is tried also by itself, so that its edits are checked before any host is put in it. */
function editDiagnostics({ nodes, groups, dns, network, versions, hosts }: ReadableSite): DiagnosticAt<Path>[] {
  if (!nodes || !groups || !dns || !network || !versions) return [];
  const subjects: Partial<PlacedHost>[] = [
    ...Object.keys(groups).map((group) => ({ group })),
    ...hosts.filter(isNode).map((host) => (host.edits || host.reserved ? host : { group: host.group })),
  ];
  const distinct = new Map(subjects.map((subject) => [subject.name ?? `group ${subject.group}`, subject]));
  const all = [...distinct.values()].flatMap((subject) => {
    const { group = '', path = [] } = subject;
    const layers = layersOf({ nodes, groups }, subject);
    const edits = layers.flatMap((layer) => {
      const place = layer === nodes ? ['nodes'] : layer === subject ? path : ['groups', group];
      return (layer.edits ?? []).map((edit, index) => ({ edit, path: [...place, 'edits', index] }));
    });
    const base = editableSettings({ dns, network }, layers);
    const { diagnostics } = applyEdits(
      base,
      edits.map(({ edit }) => edit),
      versions.kubernetes,
    );
    return diagnostics.map(([index, diagnostic]): DiagnosticAt<Path> => [edits[index]?.path ?? [], diagnostic]);
  });
  return [...new Map(all.map((each) => [each[0].join(), each])).values()];
}
