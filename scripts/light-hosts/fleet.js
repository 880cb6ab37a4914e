import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { garboard, LAB, onHost } from '../bench-lab.js';
import { addressOf, listWorker, SITE } from '../bench-site.js';

const LABS = '/var/lib/garboard-lab';
const BOOTS_AT_ONCE = 20;
const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';

// Nothing reports for a light host's Node, so nothing may mark it as lost.
const SETTINGS = `upgrade: { maxUnavailable: 5 }
components:
  controllerManager: { args: { node-monitor-grace-period: 24h } }
`;

const own = (name) => readFileSync(new URL(name, import.meta.url));
const readLab = (folder) => JSON.parse(readFileSync(join(folder, 'lab.json'), 'utf8'));

/** Installs a lab that has one worker. The result adds light copies of that worker until there are so many workers. */
export function installTemplate() {
  writeFileSync(SITE, readFileSync(SITE, 'utf8').replace(/^hosts:/m, `${SETTINGS}hosts:`));
  garboard('apply', '--yes');
  const folder = readdirSync(LABS)
    .map((id) => join(LABS, id))
    .find((each) => readLab(each).directory === LAB);
  const base = copyWorker(folder);
  const node = JSON.parse(onHost('cp1', `${KUBECTL} get node w1 --output json`));
  return (workers) => {
    const lab = readLab(folder);
    const names = [];
    while (lab.hosts.length - 3 < workers) {
      const name = `w${lab.hosts.length - 2}`;
      lab.hosts.push({ name, ip: `${lab.subnet}.${11 + lab.hosts.length}`, system: { name: 'debian-13', base } });
      if (names.push(name) % BOOTS_AT_ONCE > 0 && lab.hosts.length - 3 < workers) continue;
      writeFileSync(join(folder, 'lab.json'), JSON.stringify(lab));
      garboard('lab', 'up', LAB, '--workers', String(lab.hosts.length - 3));
    }
    const items = names.map((name) => nodeLike(node, name));
    onHost(
      'cp1',
      `${KUBECTL} create --validate=false --filename - <<'END'\n${JSON.stringify({ apiVersion: 'v1', kind: 'List', items })}\nEND`,
    );
    names.forEach(listWorker);
    garboard('apply', '--yes');
  };
}

/** The system and the worker's changes to it, as hard links in one folder. */
function copyWorker(folder) {
  const base = join(folder, 'light');
  const images = onHost('w1', `ctr -n k8s.io images list --quiet 'labels."io.cri-containerd.pinned"==pinned'`);
  const beats = onHost('w1', 'find /run/garboard-* -maxdepth 1 -name ready').replaceAll('\n', ' ');
  for (const layer of ['base', 'upper'])
    execFileSync('cp', ['-alT', '--remove-destination', `${folder}/hosts/w1/${layer}/`, base]);
  execFileSync('find', [base, '-type', 'c', '-delete']);
  // Units that have never run start everywhere at once, and need no rolling change.
  rmSync(join(base, 'var/lib/garboard/units'), { recursive: true });
  const files = {
    'usr/sbin/init': own('init.sh'),
    'usr/local/sbin/systemctl': own('systemctl.sh'),
    'usr/local/sbin/ctr': `#!/bin/sh\necho '${images}'\n`,
    'etc/light-host': `SERVICES=10.96.0.0/12 REAL_NODE=${addressOf('cp1')} RUNTIME_FILES='${beats}'\n`,
  };
  for (const [path, text] of Object.entries(files)) {
    rmSync(join(base, path), { force: true });
    writeFileSync(join(base, path), text, { mode: 0o755 });
  }
  return base;
}

const nodeLike = ({ status: { conditions, nodeInfo } }, name) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name },
  status: { conditions, nodeInfo, addresses: [{ type: 'InternalIP', address: addressOf(name) }] },
});
