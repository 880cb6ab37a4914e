import { expect } from 'vitest';
import { BUSYBOX } from '../lab/checks.ts';
import type { TestLab } from '../lab/lab.ts';
import { policy, service } from '../lab/pod-network.ts';
import { create } from '../lab/pods.ts';
import { eventually } from '../lab/process.ts';

const LOG = '/var/tmp/knocks';
const [OPEN, CLOSED] = [80, 81];

function daemonSet(name: string, script: string) {
  const labels = { app: name };
  const container = {
    name,
    image: BUSYBOX,
    imagePullPolicy: 'Never',
    command: ['sh', '-c', script],
    volumeMounts: [{ name: 'log', mountPath: LOG }],
  };
  const spec = {
    containers: [container],
    volumes: [{ name: 'log', hostPath: { path: LOG, type: 'DirectoryOrCreate' } }],
    tolerations: [{ operator: 'Exists' }],
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 0,
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** A pod on every Node serves two ports, of which a policy opens one. Another on every Node knocks at both, all the time. */
export async function startPolicyWatch(lab: TestLab) {
  const guarded = { app: 'guarded' };
  const ports = [OPEN, CLOSED].map((port) => ({ name: `port-${port}`, port }));
  await create(
    lab,
    policy('default', 'guarded', { podSelector: { matchLabels: guarded }, ingress: [{ ports: [{ port: OPEN }] }] }),
    service('default', 'guarded', guarded, { ports }),
  );
  const serve = `echo > /tmp/index.html; httpd -p ${OPEN} -h /tmp; httpd -f -p ${CLOSED} -h /tmp`;
  const knock = `while :; do for port in ${OPEN} ${CLOSED}; do
    timeout 1 wget -qO /dev/null http://$GUARDED_SERVICE_HOST:$port/ && echo $port >> ${LOG}/answered; done; sleep 0.5; done`;
  await create(lab, daemonSet('guarded', serve), daemonSet('knocker', knock));

  async function answeredOn(hosts: string[]) {
    const take = `touch ${LOG}/answered; sort -u ${LOG}/answered; : > ${LOG}/answered`;
    return (await Promise.all(hosts.map((host) => lab.ssh(host, take)))).map((ports) => ports.split('\n').map(Number));
  }
  return {
    /** The open port answers on every Node, and the closed one has not since the last look. A flush opens it until the daemon notices. */
    async expectHeld(hosts: string[], wasFlushed: boolean) {
      await eventually(() => Promise.all(hosts.map((host) => lab.ssh(host, `test -d ${LOG}`))));
      const earlier = (await answeredOn(hosts)).flat();
      if (!wasFlushed) expect(earlier, 'the ports that answered during the round').not.toContain(CLOSED);
      const since = hosts.map(() => new Set<number>());
      await eventually(async () => {
        for (const [index, ports] of (await answeredOn(hosts)).entries())
          for (const port of ports) since[index].add(port);
        expect(since.map((ports) => ports.has(OPEN))).toEqual(hosts.map(() => true));
      });
      expect(since.map((ports) => ports.has(CLOSED))).toEqual(hosts.map(() => false));
    },
  };
}
