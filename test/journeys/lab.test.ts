import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { labId } from '../../src/lab/layout.ts';
import { CORE, TestLab, useLab, WORKER } from '../lab/lab.ts';
import { CLI, eventually, run } from '../lab/process.ts';

const SHAPE = ['--control-planes', '1', '--workers', '1', '--spare', '1'];
const lab = useLab(...SHAPE);
const states = async () => (await lab.list()).map(({ name, state }) => `${name} ${state}`);
const reaches = async (from: string, to: string) =>
  (await lab.trySsh(from, `timeout 2 bash -c ': <> /dev/tcp/${lab.ips[to]}/22'`)).code === 0;
const refusalsOfApply = async () => {
  const { refusals, ran } = await lab.json(4, 'apply', '--yes');
  expect(ran).toEqual([]);
  return refusals;
};

/** Everything on this machine that bears the lab's ID. */
async function traces() {
  const id = labId(lab.directory);
  // A process that has exited stays in /proc until the machine's init collects it.
  const living = "$(grep -L '^State:.Z' /proc/[0-9]*/status | sed s/status/cgroup/)";
  const script = `{ ls /run/netns /var/lib/garboard-lab /sys/class/net; cat /proc/mounts ${living}; find /sys/fs/cgroup -type d; } 2> /dev/null`;
  return (await run('sh', ['-c', script])).stdout.split('\n').filter((line) => line.includes(id));
}

describe('lab commands', () => {
  test('hosts have systemd, a user with sudo, and no Kubernetes', async () => {
    expect(await states()).toEqual(['cp1 running', 'w1 running', 'spare1 running']);
    expect(
      await lab.ssh(
        'cp1',
        'systemctl is-system-running --wait; echo $SUDO_USER; ls /usr/local/bin; command -v kubelet containerd etcd || true',
      ),
    ).toBe('running\nops');
    expect(await lab.ssh(lab.ips.spare1, 'hostname')).toBe('spare1');
    expect((await lab.json(0, 'validate')).site.hosts.map(({ name }) => name)).toEqual(['cp1', 'w1']);
  });

  test('up again changes nothing, and another shape is an error', async () => {
    const boot = await lab.ssh('w1', 'cat /proc/sys/kernel/random/boot_id');
    await lab.succeed('lab', 'up', lab.directory, ...SHAPE);
    expect(await lab.ssh('w1', 'cat /proc/sys/kernel/random/boot_id')).toBe(boot);
    await lab.exits(3, 'lab', 'up', lab.directory);
    expect((await lab.exits(3, 'lab', 'stop', lab.directory, 'w9')).stderr).toMatch(
      /cp1, w1, spare1[^]*code: no-such-host/,
    );
  });

  test('stop and start keep the disk, and nothing else', async () => {
    await lab.ssh('w1', 'touch /root/kept /run/lost; ip link add lost type bridge');
    await lab.act('stop', 'w1');
    expect(await states()).toContain('w1 stopped');
    expect(await reaches('cp1', 'w1')).toBe(false);
    await lab.act('start', 'w1');
    expect(await lab.ssh('w1', 'ls -d /root/kept /run/lost /sys/class/net/lost 2> /dev/null || true')).toBe(
      '/root/kept',
    );
  });

  test('cut parts a host from everyone, or from its peers only', async () => {
    await lab.act('cut', 'w1', '--peers');
    expect(await states()).toContain('w1 cut');
    expect([await lab.ssh('w1', 'hostname'), await reaches('w1', 'cp1'), await reaches('cp1', 'spare1')]).toEqual([
      'w1',
      false,
      true,
    ]);
    await lab.act('cut', 'w1');
    expect((await lab.trySsh('w1', 'true')).code).toBe(255);
    await lab.act('mend', 'w1');
    await eventually(async () => expect(await reaches('cp1', 'w1')).toBe(true));
  });

  test('wipe gives a blank host with new keys, and a stale known_hosts stops a run with both fingerprints', async () => {
    const knownHosts = join(lab.directory, 'known_hosts');
    const [before, machine] = [readFileSync(knownHosts, 'utf8'), await lab.ssh('w1', 'cat /etc/machine-id')];
    await lab.act('wipe', 'w1');
    expect(await lab.ssh('w1', 'ls /root; cat /etc/machine-id')).toMatch(new RegExp(`^(?!${machine})[0-9a-f]{32}$`));
    const after = readFileSync(knownHosts, 'utf8');
    writeFileSync(knownHosts, before);
    expect(await refusalsOfApply()).toMatchObject([
      { code: 'host-key-changed', message: expect.stringMatching(/w1.*SHA256:.*SHA256:/) },
    ]);
    writeFileSync(knownHosts, after);
  });

  test('a saved lab starts again as it was, as often as asked, and takes the place of nothing', async () => {
    const saved = join(inject('scratch'), 'saved lab');
    await lab.ssh('w1', 'echo saved > /root/note; rm /usr/bin/jq');
    await lab.succeed('lab', 'save', lab.directory, saved);
    expect([statSync(saved).mode & 0o777, await states()]).toEqual([
      0o700,
      ['cp1 stopped', 'w1 stopped', 'spare1 stopped'],
    ]);
    const codeOf = async (exit: number, ...args: string[]) =>
      /code: (.*)/.exec((await lab.exits(exit, 'lab', ...args)).stderr)?.[1];
    const other = join(inject('scratch'), 'other lab');
    expect(await codeOf(3, 'save', lab.directory, saved)).toBe('output-exists');
    expect(await codeOf(3, 'load', lab.directory, saved)).toBe('lab-exists');
    expect(await codeOf(3, 'load', other, lab.directory)).toBe('no-lab');
    expect(await codeOf(1, 'load', other, saved)).toBe('no-free-subnet');
    await lab.discard();
    for (const copy of [new TestLab(other), lab]) {
      await copy.load(saved);
      expect(await copy.ssh('w1', 'cat /root/note; command -v jq || true; echo changed > /root/note')).toBe('saved');
      if (copy !== lab) await copy.discard();
    }
  });

  test('without root it says so', async () => {
    const copy = mkdtempSync(join(tmpdir(), 'garboard-copy-'));
    cpSync(dirname(CLI), join(copy, 'dist'), { recursive: true });
    cpSync(process.execPath, join(copy, 'node'));
    writeFileSync(join(copy, 'package.json'), '{"type": "module"}');
    await run('chmod', ['-R', 'a+rX', copy]);
    const { code, stderr } = await run(join(copy, 'node'), ['dist/garboard.js', 'lab', 'up', 'lab'], {
      uid: 65534,
      cwd: copy,
    });
    rmSync(copy, { recursive: true });
    expect([code, stderr]).toEqual([1, expect.stringContaining('code: lab-needs-root')]);
  });
});

describe('hosts that must not be touched', () => {
  test('one machine under two addresses', async () => {
    lab.ips.twin = lab.ips.cp1.replace(/\d+$/, '221');
    await lab.ssh('cp1', `ip address add ${lab.ips.twin}/24 dev eth0`);
    const hosts = [
      { name: 'cp1', ip: lab.ips.cp1, roles: CORE },
      { name: 'twin', ip: lab.ips.twin, roles: ['control-plane'], ssh: { address: 'cp1' } },
    ];
    lab.edit({ hosts });
    expect(await refusalsOfApply()).toMatchObject([{ code: 'same-machine' }]);
  });

  test('a cloned machine', async () => {
    await lab.ssh('spare1', `echo ${await lab.ssh('w1', 'cat /etc/machine-id')} > /etc/machine-id`);
    lab.setHosts({ cp1: CORE, w1: WORKER, spare1: WORKER });
    expect(await refusalsOfApply()).toMatchObject([{ code: 'cloned-machine' }]);
    lab.setHosts({ cp1: CORE, w1: WORKER });
  });

  test("a host with another installer's files", async () => {
    await lab.ssh(
      'w1',
      'mkdir /etc/kubernetes; touch /etc/kubernetes/kubelet.conf /usr/lib/systemd/system/containerd.service',
    );
    const message = expect.stringMatching(
      'w1.*/etc/kubernetes/kubelet.conf.*/usr/lib/systemd/system/containerd.service',
    );
    expect(await refusalsOfApply()).toMatchObject([{ code: 'host-in-use', message }]);
    await lab.ssh('w1', 'rm -r /etc/kubernetes /usr/lib/systemd/system/containerd.service');
  });

  test('a host whose disk for etcd is not mounted', async () => {
    await lab.ssh('cp1', 'echo "LABEL=etcd /var/lib/etcd ext4 nofail 0 2" >> /etc/fstab');
    expect(await refusalsOfApply()).toMatchObject([{ code: 'disk-not-mounted' }]);
    await lab.ssh('cp1', 'sed -i /LABEL=etcd/d /etc/fstab');
  });

  test('a sudo that wants a password is named at once, and a chatty login does no harm', async () => {
    await lab.ssh('cp1', "sed -i '1i echo Welcome' ~ops/.bashrc");
    await lab.ssh('w1', 'sed -i s/NOPASSWD:// /etc/sudoers.d/ops');
    const { unreachable, warnings } = await lab.json(1, 'plan');
    expect([unreachable, warnings[0]]).toEqual([['w1'], expect.stringContaining('sudo: a password is required')]);
    await lab.act('wipe', 'w1');
  });

  test('nothing is bootstrapped while a core host is unreachable', async () => {
    lab.setHosts({ cp1: CORE, w1: ['control-plane'] });
    await lab.act('stop', 'w1');
    expect(await refusalsOfApply()).toMatchObject([{ code: 'founding-needs-all' }]);
    await lab.act('start', 'w1');
  });
});

describe('lab down', () => {
  test('leaves no process, mount, cgroup, namespace or file', async () => {
    expect(await traces()).not.toEqual([]);
    await lab.down();
    expect([await traces(), existsSync(lab.directory)]).toEqual([[], false]);
  });

  test('also after lab up was killed and its folder deleted', async () => {
    const killed = lab.start('lab', 'up', lab.directory);
    await killed.reaches(/Booting/);
    await eventually(async () => expect((await traces()).join('\n')).toContain('/sys/fs/cgroup'));
    killed.child.kill('SIGKILL');
    await killed.result;
    rmSync(lab.directory, { recursive: true });
    await lab.down();
    expect(await traces()).toEqual([]);
  });

  test("never deletes, or takes over, a site file that is not a lab's", async () => {
    mkdirSync(lab.directory);
    writeFileSync(lab.siteFile, 'mine');
    await lab.exits(3, 'lab', 'up', lab.directory);
    await lab.down();
    expect(readdirSync(lab.directory)).toEqual(['site.yaml']);
    rmSync(lab.directory, { recursive: true });
  });
});
