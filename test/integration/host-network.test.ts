import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import podTeardown from '../../src/components/containerd/teardown.sh?raw';
import emptyChains from '../../src/components/kube-proxy/empty-chains.sh?raw';
import teardown from '../../src/components/kube-proxy/teardown.sh?raw';
import { kernelCall } from '../../src/host/declarations.ts';
import { parseReport } from '../../src/host/report.ts';
import { type Call, scriptOf } from '../../src/host/script.ts';
import inspect from '../../src/host/scripts/inspect.sh?raw';
import remove from '../../src/host/scripts/remove.sh?raw';
import system from '../../src/host/scripts/system.sh?raw';
import { exec, tryExec } from '../../src/system/exec.ts';

const ADVERTISE = new URL('../support/advertise.py', import.meta.url).pathname;

/** Their links, rules and settings are in namespaces of their own, and end with them. */
async function isolated(...calls: (Call | string)[]) {
  const { code, stdout, stderr } = await tryExec('unshare', ['--net', '--mount', 'bash'], {
    input: scriptOf(inspect + system + remove, 'run-id', calls),
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

test('a route from a router advertisement outlasts forwarding, and its interface stays listed', async () => {
  const boot = join(mkdtempSync(join(inject('scratch'), 'sysctl-')), 'garboard.conf');
  const python = (await exec('python3', ['-c', 'import sys; print(sys.executable)'])).trim();
  const sysctl = 'net/ipv6/conf/eth0.7/accept_ra';
  const links = ['eth0.7', 'eth1', 'eth2', 'veth12ab'].map(
    (name, index) => `ip link add ${name} type veth peer name port${index} netns router
      ip address add fe80::2/64 dev ${name} nodad; ip link set ${name} up
      ip -n router address add fe80::1/64 dev port${index} nodad; ip -n router link set port${index} up`,
  );
  const look = [['inspect_router_advertisements', boot] as const, 'ip -6 route show default; echo ---'];
  writeFileSync(`${boot}.next`, `${sysctl} = 2\n`);
  const output = await isolated(
    'mount -t tmpfs none /run; ip netns add router',
    ...links,
    'echo 2 | tee /proc/sys/net/ipv6/conf/{eth2,veth12ab}/accept_ra > /dev/null',
    'ip -6 route add default via fe80::1 dev eth1 metric 5',
    `for _ in {1..50}; do
      ip netns exec router ${python} ${ADVERTISE} port0 fe80::2 2> /dev/null || true; sleep 0.1
      [[ -z $(ip -6 route show default dev eth0.7) ]] || break
    done`,
    ...look,
    kernelCall(sysctl),
    kernelCall('net.ipv6.conf.all.forwarding'),
    ['mv', `${boot}.next`, boot],
    ...look,
    `echo 1 > /proc/sys/${sysctl}; ip -6 route flush default dev eth0.7`,
    ...look,
  );
  const looks = output.split('---\n', 3).map((text) => {
    const { facts, kernelGaps } = parseReport(text, [0, 0]).state;
    return [facts.raInterfaces, kernelGaps, text.includes('dev eth0.7 proto ra')];
  });
  const listed = ['eth0.7', 'eth2'];
  expect(looks).toEqual([
    [listed, [sysctl], true],
    [listed, [], true],
    [listed, [sysctl], false],
  ]);
});

const RULES = `nft -f - <<'END'
table ip kube-proxy {
  chain services {
  }
  chain endpoint-emptied {
  }
  chain endpoint-used {
    accept
  }
}
table ip6 kube-proxy {
}
table ip theirs {
}
END`;

test("of kube-proxy's chains, only the empty ones of endpoints are deleted before its start", async () => {
  const left = await isolated(RULES, emptyChains, 'nft list table ip kube-proxy');
  expect(left.match(/(?<=chain )\S+/g)).toEqual(['services', 'endpoint-used']);
});

test("kube-proxy's removal takes its tables and chains, and neither the kubelet's nor anyone else's", async () => {
  const saved = `*filter
:INPUT ACCEPT [0:0]
:KUBE-FIREWALL - [0:0]
:KUBE-PROXY-FIREWALL - [0:0]
-A INPUT -m comment --comment "load balancer firewall" -j KUBE-PROXY-FIREWALL
-A INPUT -j KUBE-FIREWALL
COMMIT
*raw
:PREROUTING ACCEPT [0:0]
COMMIT
*nat
:KUBE-KUBELET-CANARY - [0:0]
:KUBE-SERVICES - [0:0]
:KUBE-SVC-A - [0:0]
-A OUTPUT -j KUBE-SERVICES
-A OUTPUT -j CNI-HOSTPORT-DNAT
-A KUBE-SERVICES -j KUBE-SVC-A
COMMIT`;
  const standIns = `iptables-save() { echo '${saved}'; }; iptables-restore() { echo "$*"; cat; }; ip6tables-save() { return 1; }`;
  expect(await isolated(RULES, standIns, teardown, 'nft list tables')).toBe(`--wait --noflush
*filter
-D INPUT -m comment --comment "load balancer firewall" -j KUBE-PROXY-FIREWALL
-F KUBE-PROXY-FIREWALL
-X KUBE-PROXY-FIREWALL
COMMIT
*nat
-D OUTPUT -j KUBE-SERVICES
-F KUBE-SERVICES
-F KUBE-SVC-A
-X KUBE-SERVICES
-X KUBE-SVC-A
COMMIT
table ip theirs
`);
});

test("Cilium's interfaces, rules, pinned programs and mount are removed, and nothing that the mount shows", async () => {
  const left = await isolated(
    'mount -t sysfs none /sys; for folder in /run /opt /sys/fs/bpf /etc/sysctl.d /etc/cni; do [[ ! -d $folder ]] || mount -t tmpfs none $folder; done',
    'mkdir -p /run/{cilium/cgroupv2,cgroups} /sys/fs/bpf/{cilium,tc/globals}; touch /run/cgroups/kept /sys/fs/bpf/tc/globals/{cilium_lxc,theirs}',
    'mount --bind /run/cgroups /run/cilium/cgroupv2',
    'ip link add cilium_host type veth peer name cilium_net; ip rule add fwmark 0x200/0xf00 lookup 2004',
    podTeardown.replace(/^remove_\w+$/gm, ''),
    'remove_cilium; remove_cilium',
    'find /run /sys/fs/bpf -type f; ls /run /sys/class/net; ip rule',
  );
  expect(left).toMatch(/^\/run\/cgroups\/kept\n\/sys\/fs\/bpf\/tc\/globals\/theirs\n(?![^]*(cilium|2004))/);
});
