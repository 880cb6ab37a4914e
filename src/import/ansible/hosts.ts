import type { Role } from '../../schema/roles.ts';
import type { Setting } from '../core/setting.ts';
import { carryKeyFile } from '../map/settings.ts';
import { splitWords } from '../read/words.ts';
import type { Draft, Key } from '../write/draft.ts';
import { type HostPlan, type Sourced, sourced } from '../write/hosts.ts';
import type { AnsibleCluster, Variables } from './cluster.ts';
import type { Host } from './inventory.ts';

/** What a format adds to a host's name, roles and connection. */
export type HostDetails = (variables: Variables, plan: HostPlan, host: Host) => Partial<HostPlan>;

/** Plans each host that is in a group with a role, and reports the others. */
export function planHosts(
  cluster: AnsibleCluster,
  draft: Draft,
  groupsOfRole: Partial<Record<Role, string[]>>,
  details: HostDetails,
  usedOtherwise: Host[] = [],
): HostPlan[] {
  const roles = new Map<Host, HostPlan['roles']>();
  for (const [role, groups] of Object.entries(groupsOfRole) as [Role, string[]][]) {
    for (const { host, origin } of cluster.members(...groups))
      roles.set(host, [...(roles.get(host) ?? []), { role, from: origin }]);
  }
  const others = new Set(usedOtherwise);
  for (const host of cluster.hosts.filter((each) => !roles.has(each) && !others.has(each)))
    draft.report.add('dropped', { path: host.name, place: host.place }, 'this host has no role in the site');

  return [...roles].flatMap(([host, own]) => {
    const variables = cluster.variables(host);
    const connection = variables('ansible_connection');
    if (/winrm|psrp/.test(connection.text ?? '')) {
      draft.report.add('dropped', connection, `${host.name} is left out, since garboard installs only Linux hosts`);
      return [];
    }
    if (cluster.isNamedLikeGroup(host)) {
      const why = 'it is read as a host, as Ansible does; to mean the group, list it under [GROUP:children]';
      draft.report.add('changed', { path: host.name, place: host.place }, why);
    }
    const isLocal = connection.text === 'local';
    draft.report.note(isLocal ? 'changed' : 'carried', connection, 'garboard reaches every host by SSH');
    const name = { text: host.name, from: { path: 'inventory_hostname', place: host.place } };
    const base = { name, roles: own, reach: reachOf(draft, variables, name, isLocal) };
    const plan = { ...base, ...details(variables, base, host) };
    const describe: HostPlan['describe'] = (at, placed) => {
      carryConnection(draft, [...at, 'ssh'], variables);
      plan.describe?.(at, placed);
    };
    return { ...plan, describe };
  });
}

// Where a variable has two names, Ansible lets the one with `ssh` win.
function reachOf(draft: Draft, variables: Variables, name: Sourced, isLocal: boolean): Sourced | undefined {
  const address = variables('ansible_ssh_host', 'ansible_host');
  if (!address.data?.open) return sourced(address) ?? (isLocal ? undefined : name);
  const text = draft.variable(`${name.text}_SSH_ADDRESS`, `the SSH address of ${name.text}`);
  return { text, from: address, why: `${address.data.open}, so it is a variable` };
}

function carryConnection(draft: Draft, at: Key[], variables: Variables): void {
  const { report } = draft;
  draft.carry([...at, 'user'], variables('g_ssh_user', 'ansible_ssh_user', 'ansible_user'));
  draft.carry([...at, 'port'], variables('ansible_ssh_port', 'ansible_port'));
  carryKeyFile(draft, [...at, 'identityFile'], variables('ansible_ssh_private_key_file', 'ansible_private_key_file'));
  const password = variables('ansible_sudo_pass', 'ansible_become_pass', 'ansible_become_password');
  draft.carrySecret([...at, 'sudoPassword'], password, 'SUDO_PASSWORD', 'the password for sudo');
  report.note(
    'carried',
    variables('g_sudo', 'ansible_become', 'ansible_sudo'),
    'garboard uses sudo for every user except root',
  );
  const login = variables('ansible_ssh_password', 'ansible_ssh_pass', 'ansible_password');
  report.drop(login, 'garboard logs in with a key, an agent or a certificate');
  for (const name of ['ansible_ssh_common_args', 'ansible_ssh_extra_args', 'ansible_ssh_args'])
    carrySshOptions(draft, at, variables(name));
}

function carrySshOptions(draft: Draft, at: Key[], setting: Setting): void {
  for (const [name, value] of sshOptionsOf(setting.text ?? '')) {
    const option = setting.part(`${setting.path} ${name}`, value || name);
    const jump = /^ProxyCommand$/i.test(name) ? jumpOf(value) : undefined;
    if (/^(-J|ProxyJump)$/i.test(name)) draft.carry([...at, 'bastion'], option);
    else if (jump) draft.set([...at, 'bastion'], jump, option, "its other options belong in OpenSSH's configuration");
    else if (name === '-F') carryKeyFile(draft, [...at, 'configFile'], option);
    else if (/^(-i|IdentityFile)$/.test(name)) carryKeyFile(draft, [...at, 'identityFile'], option);
    else draft.report.drop(option, "put it in OpenSSH's configuration");
  }
}

/** `-o Name=value` gives its own name, and a word that is no option has none. */
function sshOptionsOf(text: string): [name: string, value: string][] {
  const words = (splitWords(text) ?? []).reverse();
  const options: [string, string][] = [];
  for (let word = words.pop(); word !== undefined; word = words.pop()) {
    const [, flag, glued] = /^(-[BbcDEeFIiJLlmOoPpQRSWw])(.*)$/s.exec(word) ?? [];
    const value = flag ? glued || (words.pop() ?? '') : word;
    const [, name = '-o', rest = ''] = /^(\w+)[=\s]\s*(.*)$/s.exec(value) ?? [];
    options.push(flag === '-o' ? [name, rest] : [flag ?? /^-\w+/.exec(word)?.[0] ?? '', value]);
  }
  return options;
}

/** The jump host of `ssh -W %h:%p user@host`. */
function jumpOf(command: string): string | undefined {
  const [program, ...options] = sshOptionsOf(command);
  const valueOf = (wanted: string): string | undefined => options.find(([name]) => name === wanted)?.[1];
  const [host, user, port] = [valueOf(''), valueOf('-l'), valueOf('-p')];
  if (program?.[1] !== 'ssh' || !valueOf('-W') || !host) return undefined;
  return `${user ? `${user}@` : ''}${host}${port ? `:${port}` : ''}`;
}
