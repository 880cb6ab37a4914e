import { expect } from 'vitest';
import type { TestLab } from './lab.ts';
import { eventually } from './process.ts';

const ADMIN = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';
const LOGS = '/var/tmp/workload';

// Like client-go, it reads the CA once and the token each time. busybox checks no certificate, so the host lends its curl.
const SERVE = `account=/var/run/secrets/kubernetes.io/serviceaccount
cp $account/ca.crt /tmp/ca.crt; cp /secret/word /tmp/index.html; httpd -p 8080 -h /tmp
while :; do
  /host-bin/curl -sS --fail --retry 3 --retry-all-errors --max-time 20 --cacert /tmp/ca.crt -o /dev/null -w 'answered\\n' \\
    -H "Authorization: Bearer $(cat $account/token)" https://$KUBERNETES_SERVICE_HOST/version > /tmp/said 2>&1 &&
    echo ok >> /logs/api || cat /tmp/said >> /logs/api
  sleep 3
done`;

const MOUNTS = {
  '/host-bin': '/usr/bin',
  '/lib': '/usr/lib',
  '/lib64': '/usr/lib64',
  '/usr/lib': '/usr/lib',
  '/logs': LOGS,
};

function objects() {
  const [metadata, labels] = [{ name: 'web' }, { app: 'web' }];
  const selector = { matchLabels: labels };
  const container = {
    name: 'web',
    image: 'localhost/garboard/busybox:1.37.0',
    imagePullPolicy: 'Never',
    command: ['sh', '-c', SERVE],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    volumeMounts: [
      ...Object.keys(MOUNTS).map((mountPath, index) => ({ name: `host-${index}`, mountPath })),
      { name: 'secret', mountPath: '/secret' },
    ],
  };
  const volumes = [
    ...Object.values(MOUNTS).map((path, index) => ({
      name: `host-${index}`,
      hostPath: { path, type: 'DirectoryOrCreate' },
    })),
    { name: 'secret', secret: { secretName: 'web' } },
  ];
  // It ignores SIGTERM, and so serves on while the proxies learn that it is leaving.
  const spec = { containers: [container], volumes, terminationGracePeriodSeconds: 5 };
  return [
    { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { word: 'well-kept' } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 8080 }] } },
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { selector, minAvailable: 1 } },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { replicas: 2, selector, template: { metadata: { labels }, spec } },
    },
  ];
}

/** Two replicas behind a Service and a disruption budget. They serve a Secret, and call the API. */
export async function deployWorkload(lab: TestLab, nodes: string[]) {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects() });
  await lab.ssh('cp1', `${ADMIN} apply -f - <<'END'\n${list}\nEND`);
  await lab.kubectl('cp1', 'rollout status deployment/web --timeout 200s');
  const url = `http://${await lab.kubectl('cp1', 'get service web -o jsonpath={.spec.clusterIP}')}:8080/`;
  const fetch = `curl -sS --fail --max-time 10 ${url}`;
  const expectServing = (host: string) => eventually(async () => expect(await lab.ssh(host, fetch)).toBe('well-kept'));
  const takeLines = async (hosts: string[], name: string) => {
    const script = `[ ! -e ${LOGS}/${name} ] || { cat ${LOGS}/${name}; : > ${LOGS}/${name}; }`;
    return (await Promise.all(hosts.map((host) => lab.ssh(host, script)))).join('\n').split('\n').filter(Boolean);
  };

  await expectServing('cp1');
  const loop = `while :; do { ${fetch} 2>&1; echo; } >> ${LOGS}/service; sleep 0.5; done`;
  await lab.ssh('cp1', `mkdir -p ${LOGS}; systemd-run --quiet --unit probe sh -c '${loop}'`);
  const expectServiceUndisturbed = async () =>
    expect(new Set(await takeLines(['cp1'], 'service'))).toEqual(new Set(['well-kept']));
  return {
    expectServing,
    expectServiceUndisturbed,
    /** Since the last look, the Service has answered every request, and the API every call from a pod. */
    async expectUndisturbed() {
      await expectServiceUndisturbed();
      expect(new Set(await takeLines(nodes, 'api'))).toEqual(new Set(['ok']));
    },
    stopProbing: () => lab.ssh('cp1', 'systemctl stop probe'),
  };
}
