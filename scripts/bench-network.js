import { setTimeout as sleep } from 'node:timers/promises';
import { garboard, onHost, withLab } from './bench-lab.js';

const RUNS = 5;
const IDLE_SECONDS = 120;
const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';
const HOST_PORT = 8088;

const create = (...items) =>
  `${KUBECTL} apply -f - > /dev/null <<'END'\n${JSON.stringify({ apiVersion: 'v1', kind: 'List', items })}\nEND`;

const server = (name, ports) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, labels: { name } },
  spec: {
    nodeName: 'w1',
    containers: [{ name, image: 'localhost/garboard/busybox:1.37.0', command: ['httpd', '-f', '-h', '/etc'], ports }],
  },
});

const DENY = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'deny' },
  spec: { podSelector: { matchLabels: { name: 'denied' } } },
};

const asks = (address) => `curl -sf -m 0.2 -o /dev/null http://${address}/hostname`;

/** Runs `change` and then `wait` on cp1, and returns the seconds that both took. */
function secondsOn(change, wait) {
  const [start, end] = onHost(
    'cp1',
    `echo $EPOCHREALTIME\n${change}\ntimeout 120 bash -c '${wait}'\necho $EPOCHREALTIME`,
  ).split('\n');
  return Number(end) - Number(start);
}

/** From before kubectl starts, to the end of the first request that gets no answer. */
function enforce(pod) {
  onHost('cp1', `${KUBECTL} delete networkpolicies --all; until ${asks(pod)}; do :; done`);
  return secondsOn(create(DENY), `while ${asks(pod)}; do sleep 0.02; done`);
}

function repair({ pod, service, node }) {
  const repaired = `nft list table inet garboard-policy && nft list table ip garboard && ${asks(service)} && ${asks(`${node}:${HOST_PORT}`)}`;
  const started = performance.now();
  onHost('w1', `nft flush ruleset; timeout 120 bash -c 'until { ${repaired}; } &> /dev/null; do sleep 0.1; done'`);
  const seconds = (performance.now() - started) / 1000;
  onHost('cp1', `if ${asks(pod)}; then echo the policy does not hold >&2; exit 1; fi`);
  return seconds;
}

/** The time includes that of the programs which it runs. */
async function idleCost() {
  const read = () =>
    onHost(
      'w1',
      `pid=$(systemctl show -p MainPID --value garboard-routes)
      awk -v hertz=$(getconf CLK_TCK) -v now=$EPOCHREALTIME '{ print $1, now, ($14 + $15 + $16 + $17) / hertz }' /proc/$pid/stat
      awk '/VmHWM/ { print $2 * 1024 / 1e6 }' /proc/$pid/status`,
    )
      .split(/\s/)
      .map(Number);
  const [pid, from, before] = read();
  await sleep(IDLE_SECONDS * 1000);
  const [samePid, to, after, megabytes] = read();
  if (pid !== samePid) throw new Error('The daemon restarted while it was idle.');
  return { percent: (100 * (after - before)) / (to - from), megabytes };
}

function report(what, values, unit, target) {
  const worst = Math.max(...values);
  const all = values.length > 1 ? ` (${values.map((value) => value.toFixed(2)).join(', ')})` : '';
  console.log(
    `${what}: ${worst.toFixed(2)} ${unit}${all}; target ${target} ${unit}: ${worst <= target ? 'met' : 'MISSED'}`,
  );
  return worst <= target;
}

/** Returns whether the daemon met its targets. */
export const benchNetwork = () =>
  withLab(['--control-planes', '1', '--workers', '2'], async () => {
    garboard('apply', '--yes');
    const open = server('open', [{ containerPort: 80, hostPort: HOST_PORT }]);
    const spec = { selector: open.metadata.labels, ports: [{ port: 80 }] };
    onHost(
      'cp1',
      create(server('denied'), open, { apiVersion: 'v1', kind: 'Service', metadata: { name: 'open' }, spec }),
    );
    onHost('cp1', `${KUBECTL} wait pods --all --for condition=Ready --timeout 120s`);
    const get = (object, path) => onHost('cp1', `${KUBECTL} get ${object} -o jsonpath={${path}}`);
    const addresses = {
      pod: get('pod denied', '.status.podIP'),
      node: get('pod denied', '.status.hostIP'),
      service: get('service open', '.spec.clusterIP'),
    };
    const enforcing = Array.from({ length: RUNS }, () => enforce(addresses.pod));
    const { percent, megabytes } = await idleCost();
    const repairs = Array.from({ length: RUNS }, () => repair(addresses));
    return ![
      report('a new policy holds after', enforcing, 's', 2),
      report('the rules are back after a flush in', repairs, 's', 30),
      report("an idle worker's daemon, of a core", [percent], '%', 1),
      report('its peak resident memory', [megabytes], 'MB', 100),
    ].includes(false);
  });
