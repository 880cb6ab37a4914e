import ipaddr from 'ipaddr.js';
import { ipAddress } from '../../schema/fields/address-fields.ts';
import type { Role } from '../../schema/roles.ts';
import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { dataAt, listOf } from '../core/data.ts';
import { hasVariable } from '../core/placeholders.ts';
import { firstSet, Setting, UNSET } from '../core/setting.ts';
import type { Document } from '../deckhand/documents.ts';
import type { Renderer } from '../deckhand/render.ts';
import { carryLabels, type Pair, pairsOf } from '../map/labels.ts';
import { type Draft, defaultOf } from '../write/draft.ts';
import type { HostPlan } from '../write/hosts.ts';

export interface Named {
  document: Document;
  root: Setting;
  name: Setting;
}

interface Design {
  genesis: Setting;
  catalogs: Setting[];
  all: (kind: string) => Named[];
  renderer: Renderer;
}

/** What the documents say of one host. Genesis and a KubernetesNode may both describe it. */
interface Node {
  name: Setting;
  documents: Setting[];
  dynamic: Pair[];
  /** Where no document gives `ip`. */
  addresses: Setting[];
}

export const PROVISIONING = 'garboard starts from hosts that have an operating system';

const DEFAULT = defaultOf('Promenade');
const ROLE_OF_LABEL = new Map<string, Role>([
  ['kubernetes-apiserver', 'control-plane'],
  ['kubernetes-controller-manager', 'control-plane'],
  ['kubernetes-scheduler', 'control-plane'],
  ['kubernetes-etcd', 'etcd'],
]);

/** Real sites have no KubernetesNode. Their hosts are Drydock's, or are known only by their certificates. */
export function planNodes(draft: Draft, design: Design): HostPlan[] {
  const { genesis, all } = design;
  const nodes = new Map<string, Node>();
  const nodeOf = (name: Setting): Node => {
    const key = name.text?.toLowerCase();
    if (!key) throw badSource(name.place ?? genesis.place ?? name.path, 'this host has no hostname', 'Give it one.');
    const node = nodes.get(key) ?? { name, documents: [], dynamic: [], addresses: [] };
    if (node.name !== name) name.settle();
    nodes.set(key, node);
    return node;
  };
  const described = all('promenade/KubernetesNode');
  for (const { root, name } of [...(genesis.isSet ? [{ root: genesis, name: UNSET }] : []), ...described]) {
    const node = nodeOf(firstSet(root.get('hostname'), name));
    if (node.documents.some((each) => each !== genesis))
      throw badSource(
        root.place ?? '',
        `a second KubernetesNode is named ${quoted(node.name.text ?? '')}`,
        'Keep one.',
      );
    node.documents.push(root);
    node.dynamic = [...node.dynamic, ...pairsOf(root.get('labels', 'dynamic'))];
  }
  const machines = all('drydock/BaremetalNode');
  if (machines.length > 0) addBaremetal(draft, machines, design.renderer, nodeOf);

  const certified = certificatesOf(design.catalogs, 'kubernetes').filter((each) =>
    each.get('common_name').text?.startsWith('system:node:'),
  );
  for (const certificate of certified) {
    const commonName = certificate.get('common_name');
    const name = commonName.part(commonName.path, commonName.text?.slice('system:node:'.length) ?? '');
    const known = nodes.get(name.text?.toLowerCase() ?? '');
    if (!known && described.length + machines.length > 0) {
      draft.report.add('dropped', name, `${name.text} has a certificate, but no document of its own`);
      continue;
    }
    const node = known ?? nodeOf(name);
    if (node.documents.length === 0 && node.addresses.length === 0)
      node.addresses = certificate
        .get('hosts')
        .items()
        .filter(({ text = '' }) => isAddress(text) || (hasVariable(text) && text !== name.text));
  }

  const members = new Map<string | undefined, Setting>();
  for (const certificate of certificatesOf(design.catalogs, 'kubernetes-etcd'))
    for (const host of certificate.get('hosts').items()) members.set(host.text, host);
  return [...nodes.values()].map((node) => planOf(draft, node, genesis, members.get(node.name.text)));
}

const isAddress = (text: string): boolean => ipAddress.safeParse(text).success;

const certificatesOf = (catalogs: Setting[], authority: string): Setting[] =>
  catalogs.flatMap((catalog) => catalog.get('certificate_authorities', authority, 'certificates').items());

function addBaremetal(draft: Draft, machines: Named[], renderer: Renderer, nodeOf: (name: Setting) => Node): void {
  const ofKind = (kind: string): Document[] =>
    renderer.concrete.filter(({ schema }) => schema === `drydock/${kind}/v1`);
  const profiles = new Map(ofKind('HostProfile').map((profile) => [profile.name, profile]));
  // The boot action that fetches the join script names the network whose address Promenade gets.
  const locations = ofKind('BootAction').flatMap((action) =>
    (listOf(dataAt(renderer.render(action), 'assets')) ?? []).map((asset) => dataAt(asset, 'location')?.text ?? ''),
  );
  const joins = locations.map((url) => /[?&]ip=\{\{ ?node\.network\.(\w+)\.ip/.exec(url)?.[1]).find(Boolean);

  for (const { root, name } of machines) {
    const node = nodeOf(name);
    const chain = [root];
    const seen = new Set<Document>();
    for (
      let profile = profiles.get(root.get('host_profile').text ?? '');
      profile && !seen.has(profile) && seen.size < 8;
    ) {
      seen.add(profile);
      const inherited = new Setting('HostProfile', renderer.render(profile));
      chain.push(inherited);
      profile = profiles.get(inherited.get('host_profile').text ?? '');
    }
    // The nearest value of a label comes first, and so stands.
    const labels = new Map(
      chain
        .flatMap((each) => pairsOf(each.get('metadata', 'owner_data')))
        .reverse()
        .map((pair) => [pair.key, pair]),
    );
    node.dynamic = [...node.dynamic, ...[...labels.values()].reverse()];
    const network = joins === 'default' ? firstSet(...chain.map((each) => each.get('primary_network'))).text : joins;
    const addressing = root
      .get('addressing')
      .items()
      .filter((each) => isAddress(each.get('address').text ?? ''));
    const named = addressing.filter((each) => each.get('network').text === network);
    node.addresses = (named.length > 0 ? named : addressing.filter((each) => each.get('network').text !== 'oob')).map(
      (each) => each.get('address'),
    );
    if (seen.size > 0) draft.report.note('carried', root.get('host_profile'), "its owner_data are the host's labels");
    else
      draft.report.drop(
        root.get('host_profile'),
        'that HostProfile is not among these files, so its labels are missing',
      );
    draft.report.beforeClosing(() => draft.report.drop(root, PROVISIONING));
  }
}

function planOf(draft: Draft, node: Node, genesis: Setting, etcdCertificate: Setting | undefined): HostPlan {
  const { name, documents, dynamic, addresses } = node;
  const { report } = draft;
  /** The first document that has the key decides, and the report shows how the other compares. */
  const own = (key: string): Setting => {
    const [first = UNSET, ...others] = documents.map((each) => each.get(key)).filter(({ isSet }) => isSet);
    for (const other of others) {
      if (other.text === first.text) report.note('carried', other, 'Genesis has the same value');
      else report.drop(other, 'Genesis has a different value, which takes precedence');
    }
    return first;
  };
  const statics = documents.flatMap((each) => pairsOf(each.get('labels', 'static')));
  const roles: HostPlan['roles'] = [...statics, ...dynamic].flatMap(({ key, value, from }) => {
    const role = ROLE_OF_LABEL.get(key);
    return role && value === 'enabled' ? { role, from } : [];
  });
  const isUnlabelled = documents.length === 0 && dynamic.length === 0;
  const core = documents.includes(genesis) ? name : isUnlabelled ? etcdCertificate : undefined;
  if (core && roles.length === 0) {
    const why =
      core === name
        ? 'the first node runs the control plane'
        : 'it has no labels here, but a certificate of an etcd member';
    roles.push({ role: 'control-plane', from: core, why }, { role: 'etcd', from: core, why });
  }
  // Promenade taints no Node: labels alone decide what runs where.
  roles.push({ role: 'worker', from: DEFAULT });

  const [ip, external] = [own('ip'), own('external_ip')];
  const isLoopback = external.text === '127.0.0.1';
  if (isLoopback) report.note('carried', external, "without externalIp, the host's name resolves to 127.0.0.1");
  return {
    name: { text: name.text ?? '', from: name },
    roles,
    ip: ip.isSet ? ip : nearest(addresses, genesis.get('ip').text ?? ''),
    doubt:
      !ip.isSet && addresses.length > 1
        ? "of the host's addresses, this one is the closest to the address of Genesis"
        : undefined,
    externalIp: isLoopback ? UNSET : external,
    describe(at) {
      draft.carry([...at, 'domain'], own('domain'));
      draft.set('names.domain', 'local', DEFAULT);
      carryLabels(draft, at, statics, 'staticLabels');
      carryLabels(draft, at, dynamic);
      for (const document of documents) {
        const [many, one] = [document.get('join_ips'), document.get('join_ip')];
        const why = 'its Node keeps using only these addresses; without the key it uses every control-plane host';
        for (const target of many.isSet ? many.items() : [one])
          if (target.text) draft.append([...at, 'joinAddresses'], target.text, target, why);
        report.drop(one, 'join_ips takes precedence');
      }
    },
  };
}

function nearest(addresses: Setting[], to: string): Setting {
  const bitsOf = (text: string): string =>
    isAddress(text)
      ? ipaddr
          .parse(text)
          .toByteArray()
          .map((byte) => byte.toString(2).padStart(8, '0'))
          .join('')
      : '';
  const wanted = bitsOf(to);
  const shared = ({ text = '' }: Setting): number =>
    `${bitsOf(text)}.`.split('').findIndex((bit, at) => bit !== wanted[at]);
  return addresses.reduce((best, each) => (shared(each) > shared(best) ? each : best), addresses[0] ?? UNSET);
}
