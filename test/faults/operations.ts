import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { startWriter } from '../lab/api.ts';
import { CORE } from '../lab/lab.ts';
import type { Random } from '../model/histories/random.ts';
import type { startPolicyWatch } from './policy-watch.ts';
import type { WatchedLab } from './watched-lab.ts';

export const VERSIONS = ['1.32.3', '1.33.4', '1.34.3'];

export interface Cluster {
  lab: WatchedLab;
  writer: Awaited<ReturnType<typeof startWriter>>;
  policies: Awaited<ReturnType<typeof startPolicyWatch>>;
  /** What the site file says. */
  roles: Record<string, string[]>;
  version: string;
}

export interface Operation {
  what: string;
  command: string[];
  makesNewEtcd?: boolean;
  keepsMembers?: boolean;
  reimaged?: string;
  /** Runs once the command has finished: whether it did its job. */
  afterwards?: () => Promise<void>;
}

/** Prepares an operation. Undefined if the cluster's shape allows none of the kind. */
type Prepare = (cluster: Cluster, random: Random) => Promise<Operation | undefined>;

const APPLY = ['apply', '--allow', 'remove-host'];
export const ROTATIONS = ['certificates', 'encryption-key', 'service-account-key', 'ca'];
const ROTATED_FILES = {
  certificates: 'pki/apiserver.crt',
  'encryption-key': 'encryption.yaml',
  'service-account-key': 'pki/sa.key',
  ca: 'pki/ca.crt',
};
const FLAGS = [
  { component: 'apiServer', program: 'kube-apiserver', flag: 'max-requests-inflight' },
  { component: 'etcd', program: 'etcd', flag: 'max-txn-ops' },
  { component: 'kubelet', program: 'kubelet', flag: 'max-pods' },
];

export const membersOf = ({ roles }: Pick<Cluster, 'roles'>) =>
  Object.keys(roles).filter((name) => roles[name].includes('etcd'));
const sparesOf = ({ lab, roles }: Cluster) => Object.keys(lab.ips).filter((name) => !roles[name]);

function edit(cluster: Cluster, leaving: string[], joining: string[]) {
  for (const name of leaving) delete cluster.roles[name];
  for (const name of joining) cluster.roles[name] = CORE;
  cluster.lab.setHosts(cluster.roles);
}

function pickTwo(names: string[], random: Random) {
  const first = random.pick(names);
  return [first, random.pick(names.filter((name) => name !== first))];
}

export async function rotation(cluster: Cluster, what: string): Promise<Operation> {
  const read = () => cluster.lab.ssh(membersOf(cluster)[0], `sha256sum /etc/kubernetes/${ROTATED_FILES[what]}`);
  const before = await read();
  return {
    what: `rotate ${what}`,
    command: ['rotate', what, '--allow', 'restart-pods'],
    keepsMembers: true,
    async afterwards() {
      expect(await read()).not.toBe(before);
      await cluster.writer.logInAgain();
    },
  };
}

const OPERATIONS: Record<string, Prepare> = {
  async grow(cluster, random) {
    if (sparesOf(cluster).length < 2) return undefined;
    const joining = pickTwo(sparesOf(cluster), random);
    edit(cluster, [], joining);
    return { what: `grow by ${joining.join(' and ')}`, command: APPLY };
  },

  async shrink(cluster, random) {
    if (membersOf(cluster).length < 3) return undefined;
    const leaving = pickTwo(membersOf(cluster), random);
    edit(cluster, leaving, []);
    return { what: `shrink by ${leaving.join(' and ')}`, command: APPLY };
  },

  async replace(cluster, random) {
    const [members, spares] = [membersOf(cluster), sparesOf(cluster)];
    const host = random.pick(members);
    if (spares.length === 0 || (members.length > 1 && random.oneIn(2))) {
      await cluster.lab.reimage(host);
      return { what: `replace the re-imaged ${host}`, command: APPLY, reimaged: host };
    }
    const spare = random.pick(spares);
    edit(cluster, [host], [spare]);
    return { what: `replace ${host} with ${spare}`, command: APPLY };
  },

  async reconfigure(cluster, random) {
    const { component, program, flag } = random.pick(FLAGS);
    const value = String(200 + random.below(50));
    cluster.lab.setArgs(component, { [flag]: value });
    return {
      what: `reconfigure ${program}`,
      command: APPLY,
      keepsMembers: true,
      async afterwards() {
        for (const host of membersOf(cluster))
          expect(await cluster.lab.ssh(host, `ps -o args -C ${program}`)).toContain(`--${flag}=${value}`);
      },
    };
  },

  async upgrade(cluster) {
    const next = VERSIONS[VERSIONS.indexOf(cluster.version) + 1];
    if (!next) return undefined;
    cluster.version = next;
    cluster.lab.edit({ versions: { kubernetes: next } });
    return { what: `upgrade to ${next}`, command: APPLY, keepsMembers: true };
  },

  rotate: (cluster, random) => rotation(cluster, random.pick(ROTATIONS)),

  async restore(cluster) {
    const { lab, writer } = cluster;
    const file = join(lab.directory, 'round.backup');
    const saved = writer.acknowledged.length;
    rmSync(file, { force: true });
    await lab.succeed('backup', '--output', file);
    await lab.kubectl(membersOf(cluster)[0], 'create configmap after-the-backup');
    return {
      what: 'restore',
      command: ['restore', file],
      makesNewEtcd: true,
      async afterwards() {
        writer.acknowledged.splice(saved);
        expect(await lab.kubectl(membersOf(cluster)[0], 'get configmap after-the-backup --ignore-not-found')).toBe('');
      },
    };
  },
};

export async function anyOperation(cluster: Cluster, random: Random): Promise<Operation> {
  return (await random.pick(Object.values(OPERATIONS))(cluster, random)) ?? anyOperation(cluster, random);
}
