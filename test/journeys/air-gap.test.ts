import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shlex';
import { expect, test } from 'vitest';
import { exec, tryExec } from '../../src/system/exec.ts';
import { BUSYBOX, runPod } from '../lab/checks.ts';
import { CORE, useLab, WORKER } from '../lab/lab.ts';
import { AWKWARD } from '../lab/services.ts';

// spare1 is the bastion. Six hosts lie behind it, of which two are given roles.
const lab = useLab('--control-planes', '1', '--workers', '5', '--spare', '1');
const INSIDE = ['cp1', 'w1', 'w2', 'w3', 'w4', 'w5'];
const USED = ['cp1', 'w1'];
const PASSWORD = ` ${AWKWARD} `;
const inLab = (name: string) => join(lab.directory, name);

/** Runs the garboard of the bundle, with ssh as the only program and an empty cache. */
async function bundled(code: number, args: string[], password = PASSWORD) {
  const env = [`PATH=${inLab('bin')}`, `HOME=${inLab('home')}`, `SUDO_PASSWORD=${password}`];
  const result = await tryExec('env', ['-i', ...env, inLab('garboard/garboard'), '-f', lab.siteFile, ...args]);
  expect(result.code, result.stdout + result.stderr).toBe(code);
  return result;
}

const sshd = (lines: string) => `printf '${lines}\\n' > /etc/ssh/sshd_config.d/tight.conf; systemctl reload ssh`;

test('a bundle is made, and the hosts lose their packages, their sources and their easy SSH', async () => {
  await lab.succeed('bundle', '--output', inLab('site.bundle'));
  await exec('tar', ['xf', 'site.bundle', 'garboard'], { cwd: lab.directory });
  mkdirSync(inLab('bin'));
  await exec('sh', ['-c', 'ln -s "$(command -v ssh)" "$(command -v ssh-keygen)" bin'], { cwd: lab.directory });
  const operator = lab.ips.cp1.replace(/\d+$/, '2');
  const bare = `apt-get -qy purge --auto-remove haproxy jq curl iptables kmod > /dev/null; rm -r /srv/packages; ! command -v haproxy`;
  await Promise.all([
    lab.ssh('spare1', sshd('MaxStartups 2')),
    ...INSIDE.map((host) =>
      lab.ssh(
        host,
        `${USED.includes(host) ? bare : ''}
        ${sshd('MaxSessions 1\\nAllowTcpForwarding no')}
        printf 'ops:%s\\n' ${quote(PASSWORD)} | chpasswd; sed -i s/NOPASSWD:// /etc/sudoers.d/ops
        nft 'table inet wall { chain input { type filter hook input priority 0; ip saddr ${operator} ct state new tcp flags syn reject; }; }'`,
      ),
    ),
  ]);
  lab.edit({ artifacts: { bundle: './site.bundle' }, ssh: { configFile: './ssh_config' } });
  expect(JSON.parse((await bundled(1, ['plan', '--json'])).stdout).unreachable).toEqual(INSIDE);
});

test('six hosts answer through a bastion that takes two logins at a time, and a wrong password names sudo', async () => {
  lab.edit({ ssh: { configFile: './ssh_config', bastion: 'spare1', sudoPassword: '${SUDO_PASSWORD}' } });
  expect(JSON.parse((await bundled(0, ['plan', '--json'])).stdout)).toMatchObject({ unreachable: [], refusals: [] });
  expect((await bundled(1, ['plan'], 'wrong')).stdout).toMatch(/sudo.*password/);
});

test('the garboard in the bundle installs the packages and the cluster from it alone', async () => {
  lab.setHosts({ cp1: CORE, w1: WORKER });
  const { stdout, stderr } = await bundled(0, ['apply', '--yes']);
  for (const name of ['curl', 'haproxy', 'jq', 'iptables', 'kmod']) expect(stdout).toMatch(new RegExp(`apt.*${name}`));
  expect(stdout + stderr).not.toContain(AWKWARD);
  await bundled(0, ['verify']);
  await bundled(0, ['plan', '--detailed-exitcode']);
});

test('image load puts an archive on the Nodes, and refuses a file that is none', async () => {
  const open = `nft delete table inet wall; sed -i 's/) ALL/) NOPASSWD: ALL/; s/)  ALL/) NOPASSWD: ALL/' /etc/sudoers.d/ops`;
  for (const host of USED) {
    const config = ['-F', inLab('ssh_config'), '-J', 'spare1', host];
    await exec('ssh', [...config, `sudo -S sh -c ${quote(open)}`], { input: `${PASSWORD}\n` });
  }
  const name = 'registry.example.com/team/app:1';
  await lab.ssh('cp1', `ctr -n k8s.io images tag ${BUSYBOX} ${name}; ctr -n k8s.io images export /tmp/app.tar ${name}`);
  await lab.copyFrom('cp1', '/tmp/app.tar', inLab('my app.tar'));
  expect(await runPod(lab, 'w1', name, 'echo ran', 'Never')).toContain('ErrImageNeverPull');
  expect((await bundled(0, ['image', 'load', inLab('my app.tar'), '--yes'])).stderr).toContain(name);
  expect(await runPod(lab, 'w1', name, 'echo ran', 'Never')).toBe('ran');
  writeFileSync(inLab('cut.tar'), readFileSync(inLab('my app.tar')).subarray(0, 100_000));
  expect((await bundled(3, ['image', 'load', inLab('cut.tar'), '--yes'])).stderr).toMatch(
    /cut\.tar[^]*code: invalid-image-archive/,
  );
});
