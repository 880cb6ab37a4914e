import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { CLI, run, start } from './process.ts';

export const CORE = ['control-plane', 'etcd'];
export const WORKER = ['worker'];

/** The note of `status` on every cluster with default backups. */
export const LOCAL_BACKUPS = expect.stringContaining('No copy of the backups leaves the hosts');

export const idsOf = (result: { ran: { id: string }[] }) => result.ran.map(({ id }) => id);

/** A folder of the built command line's, driven as an operator would. */
export class TestLab {
  readonly directory: string;
  /** The build of garboard that drives it. */
  cli = CLI;
  readonly ips: Record<string, string> = {};

  constructor(directory: string) {
    this.directory = directory;
  }

  get siteFile() {
    return join(this.directory, 'site.yaml');
  }

  async up(...flags: string[]) {
    await this.discard();
    await this.succeed('lab', 'up', this.directory, ...flags);
    await this.#readAddresses();
  }

  /** Returns once the hosts take logins, which is before their cluster is healthy. */
  async load(saved: string) {
    await this.discard();
    await this.succeed('lab', 'load', this.directory, saved);
    await this.#readAddresses();
  }

  async #readAddresses() {
    for (const { name, ip } of await this.list()) this.ips[name] = ip;
  }

  down() {
    return this.succeed('lab', 'down', this.directory);
  }

  /** `lab down` spares files that are not the lab's, such as the backups that tests save in its folder. */
  async discard() {
    await this.down();
    rmSync(this.directory, { recursive: true, force: true });
  }

  async list(): Promise<{ name: string; ip: string; state: string }[]> {
    return JSON.parse((await this.succeed('lab', 'ls', this.directory)).stdout);
  }

  /** `stop`, `start`, `wipe`, `disk`, `cut` or `mend`. */
  async act(verb: string, hosts: string | string[], ...flags: string[]) {
    // A wipe rewrites the lab's known_hosts from every host's key, so only one runs at a time.
    const inTurn = pLimit(verb === 'wipe' ? 1 : Infinity);
    await inTurn.map([hosts].flat(), (host) => this.succeed('lab', verb, this.directory, host, ...flags));
  }

  startWith(siteFile: string, ...args: string[]) {
    return start(process.execPath, [this.cli, '-f', siteFile, ...args]);
  }

  start(...args: string[]) {
    return this.startWith(this.siteFile, ...args);
  }

  garboard(...args: string[]) {
    return this.start(...args).result;
  }

  async exits(code: number, ...args: string[]) {
    const result = await this.garboard(...args);
    expect(result.code, `garboard ${args.join(' ')}\n${result.all}`).toBe(code);
    return result;
  }

  succeed(...args: string[]) {
    return this.exits(0, ...args);
  }

  async json(code: number, ...args: string[]) {
    return JSON.parse((await this.exits(code, ...args, '--json')).stdout);
  }

  apply(...flags: string[]) {
    return this.json(0, 'apply', '--yes', ...flags);
  }

  /** Returns the codes. Nothing may have run. */
  async refusalsOf(...args: string[]): Promise<string[]> {
    const { refusals, ran = [] } = await this.json(4, ...args);
    expect(ran).toEqual([]);
    return refusals.map(({ code }) => code);
  }

  withoutSite(...args: string[]) {
    return run(process.execPath, [CLI, ...args], { cwd: '/' });
  }

  killApplyAt(pattern: RegExp, ...flags: string[]) {
    return this.killAt(pattern, 'apply', '--yes', ...flags);
  }

  /** Kills a command with no chance to tidy up, the moment that its progress shows the pattern. */
  async killAt(pattern: RegExp, ...args: string[]) {
    const running = this.start(...args, '--verbose');
    await running.reaches(pattern);
    running.child.kill('SIGKILL');
    expect((await running.result).code).toBeNull();
  }

  /** Without what the cluster did by itself, such as a backup at midnight. */
  async runs() {
    return (await this.json(0, 'history')).filter(({ automatic }) => !automatic);
  }

  async expectConverged() {
    expect(await this.json(0, 'plan', '--detailed-exitcode')).toMatchObject({
      steps: [],
      refusals: [],
      unreachable: [],
    });
  }

  trySsh(host: string, script: string) {
    const options = ['-F', join(this.directory, 'ssh_config'), '-o', 'BatchMode=yes', '-o', 'ConnectTimeout=4'];
    return run('ssh', [...options, host, 'sudo -n bash -s'], { input: `{\nset -e\n${script}\n}\n` });
  }

  /** Runs a script as root on a host, and returns what it prints. */
  async ssh(host: string, script: string) {
    const result = await this.trySsh(host, script);
    expect(result.code, `${host}: ${script}\n${result.all}`).toBe(0);
    return result.stdout.trim();
  }

  /** `source` is shell text. */
  async copyFrom(host: string, source: string, path: string) {
    writeFileSync(path, Buffer.from(await this.ssh(host, `base64 -w 0 ${source} < /dev/null`), 'base64'));
    expect(statSync(path).size).toBeGreaterThan(0);
  }

  kubectl(host: string, args: string) {
    return this.ssh(host, `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`);
  }

  etcdctl(host: string, args: string) {
    const pki = '/etc/kubernetes/pki/etcd';
    return this.ssh(
      host,
      `etcdctl --cacert ${pki}/ca.crt --cert ${pki}/healthcheck-client.crt --key ${pki}/healthcheck-client.key ${args}`,
    );
  }

  /** What etcd itself says: names, with `?` for a member that has not started and `*` after a learner. */
  async members(host: string) {
    const rows = (await this.etcdctl(host, 'member list')).split('\n').map((row) => row.split(', '));
    return rows.map(([, , name, , , learner]) => (name || '?') + (learner === 'true' ? '*' : '')).sort();
  }

  /** An ID for the current run of each unit, as `host unit`. It changes at a restart. The schedule runs its job at any time. */
  async invocations(hosts: string[]) {
    const script = `for file in $(grep -ls '^# Written by garboard' /etc/systemd/system/*.service | grep -v backup-run); do
      unit=$(basename "$file" .service); echo "$unit $(systemctl show -p InvocationID --value "$unit")"; done`;
    const lists = await Promise.all(
      hosts.map(async (host) => (await this.ssh(host, script)).split('\n').map((line) => `${host} ${line}`)),
    );
    return lists.flat();
  }

  async restartedSince(before: string[], hosts: string[]) {
    return (await this.invocations(hosts))
      .filter((line) => !before.includes(line))
      .map((line) => line.replace(/ \S*$/, ''));
  }

  /** Replaces top-level keys of the site file. Undefined removes one. */
  edit(keys: object) {
    writeFileSync(this.siteFile, stringify({ ...parse(readFileSync(this.siteFile, 'utf8')), ...keys }));
  }

  setArgs(component: string, args: Record<string, string>) {
    const { components } = parse(readFileSync(this.siteFile, 'utf8'));
    const kept = component === 'kubelet' ? components?.kubelet?.args : {};
    this.edit({ components: { ...components, [component]: { args: { ...kept, ...args } } } });
  }

  setHosts(roles: Record<string, string[]>) {
    this.edit({ hosts: Object.entries(roles).map(([name, list]) => ({ name, ip: this.ips[name], roles: list })) });
  }
}

/**
 * One lab for a file of tests, which share its cluster and so run in order. Every file uses the same folder: a lab
 * that a killed run left behind is taken down by the next.
 */
export function useLabFrom(start: (lab: TestLab) => Promise<void>) {
  const lab = new TestLab(join(tmpdir(), 'garboard-test-lab'));
  beforeAll(() => start(lab));
  afterAll(() => lab.discard());
  let failed: string | undefined;
  beforeEach(({ onTestFailed, task }) => {
    if (failed) throw new Error(`not run, since it builds on "${failed}"`);
    onTestFailed(() => {
      failed = task.name;
    });
  });
  return lab;
}

/** Blank hosts. The flags are those of `lab up`. */
export const useLab = (...flags: string[]) => useLabFrom((lab) => lab.up(...flags));
