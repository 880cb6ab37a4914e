import coerce from 'semver/functions/coerce.js';
import lt from 'semver/functions/lt.js';
import { ipsOf } from '../../cluster/addresses.ts';
import type { Survey } from '../../cluster/observed.ts';
import { closes, driverOf, OLDEST_KERNEL } from '../../components/index.ts';
import { missingPackagesOf } from '../../desired/needs.ts';
import { listenersOf } from '../../desired/ports.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { CONTAINERD_DATA, KUBELET_DATA } from '../../schema/default-folders.ts';
import { isControlPlane, isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { GIBIBYTE } from '../../util/bytes.ts';
import { namesOf } from '../../util/compare.ts';
import { hostPort } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { lastPerObject, perObject } from '../../util/memo.ts';
import type { BundledVersions } from '../../versions/software.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import type { CheckResult } from './check-result.ts';
import { checkDefaults, checkGlibc } from './defaults.ts';
import { checkMounts } from './mounts.ts';
import { checkNodeNetwork } from './node-network.ts';

const KNOWN_SYSTEMS = /^(debian|ubuntu|rhel|centos|rocky|almalinux|ol|fedora)-/;
const CONTROLLERS = ['cpu', 'cpuset', 'memory', 'pids'];
const NOTABLE_OFFSET_SECONDS = 15;
/** Certificates are backdated by an hour. */
const WORST_OFFSET_SECONDS = 3500;

const gibibytes = (bytes: number): string => `${(bytes / GIBIBYTE).toFixed(1)} GiB`;
const isTooOld = perObject(({ kernel }: LiveHost['state']['facts']) =>
  lt(coerce(kernel) ?? OLDEST_KERNEL, OLDEST_KERNEL),
);

/** Everything about one host that would make its install fail, or that its operator should know. */
export function preflight(context: PlanContext, host: LiveHost): { refusals: Refusal[]; warnings: string[] } {
  const { survey, record } = host.state;
  // A host that is in the cluster must stay open to repairs, whatever has become of it.
  const isNew = !record && Object.keys(host.state.units).length === 0;
  const results = [
    ...checkAnyHost(host, context.site, context.observed.bundled),
    ...(survey && isNew ? [...checkResources(host, survey), ...checkNewHost(host, survey)] : []),
    ...(survey && isNew
      ? [...checkMounts(context.site, host, survey), ...checkNodeNetwork(context, host, survey)]
      : []),
    ...(isNew ? [checkGlibc(context, host), ...checkNetworkPaths(host)] : []),
    ...checkDefaults(context, host),
  ];
  return {
    refusals: results
      .filter((result) => result instanceof Diagnostic)
      .map(({ message, fix }) => ({ code: 'unfit-host', message: `${host.name} ${message}`, fix })),
    warnings: results.filter((result) => typeof result === 'string').map((warning) => `${host.name} ${warning}.`),
  };
}

const checkAnyHost = lastPerObject(
  (host: LiveHost, site: Site, bundled: BundledVersions | undefined): CheckResult[] => {
    const { survey } = host.state;
    return compact([
      ...checkSystem(site, host, bundled),
      ...checkClosedPorts(site, host),
      ...(survey ? [...checkPorts(site, host, survey), ...checkFolders(site, host, survey)] : []),
    ]);
  },
);

function checkSystem(site: Site, host: LiveHost, bundled: BundledVersions | undefined): CheckResult[] {
  const { facts } = host.state;
  const missing = missingPackagesOf(site, host, host.state, bundled).map(({ tool }) => tool);
  const driver = driverOf(site, facts.hasFirewalld);
  return [
    !facts.hasSystemd && new Diagnostic('does not run systemd', 'Use a distribution that runs systemd.'),
    !facts.arch && new Diagnostic('is neither amd64 nor arm64', 'Use another machine.'),
    ...ipsOf(host).map(
      (ip): CheckResult =>
        !facts.addresses.includes(ip) &&
        new Diagnostic(
          `has no interface with the address ${ip}`,
          `Set its ip to one of ${facts.addresses.join(', ')}. An address behind NAT goes in externalIp.`,
        ),
    ),
    isNode(host) &&
      isTooOld(facts) &&
      new Diagnostic(
        `runs Linux ${facts.kernel}, which is too old`,
        `Boot ${OLDEST_KERNEL} or newer, which kube-proxy's nftables mode needs.`,
      ),
    missing.length > 0 &&
      !facts.packageManager &&
      new Diagnostic(`is missing ${missing.join(', ')}, and has neither apt nor dnf`, 'Install them manually.'),
    driver === 'firewalld' &&
      !facts.hasFirewalld &&
      new Diagnostic('does not run firewalld', 'Start firewalld with SSH allowed, or set firewall.driver to auto.'),
    driver === 'nftables' &&
      facts.hasFirewalld === true &&
      "runs firewalld, which may block what garboard's nftables rules allow",
  ];
}

function checkClosedPorts(site: Site, host: LiveHost): CheckResult[] {
  if (!site.firewall?.deny.length) return [];
  return listenersOf(site, host).map(
    (each) =>
      each.ifClosed !== undefined &&
      closes(site, host, each) &&
      `has port ${each.port} closed by firewall.deny, so ${each.ifClosed}`,
  );
}

function checkPorts(site: Site, host: LiveHost, { listening }: Survey): CheckResult[] {
  const isAny = (address = '::'): boolean => address === '::' || address === '0.0.0.0';
  const taken = listenersOf(site, host).filter(
    ({ unit, protocol, port, lastPort, address }) =>
      !lastPort &&
      !host.state.units[unit] &&
      listening.some(
        (other) =>
          other.protocol === protocol &&
          other.port === port &&
          (isAny(address) || isAny(other.address) || other.address === address),
      ),
  );
  return unique(taken.map(({ protocol, port, what }) => `${port}/${protocol}, which is needed for ${what}`)).map(
    (text) =>
      new Diagnostic(
        `already has a process listening on port ${text}`,
        'Find the process with ss -lntup, and stop it.',
      ),
  );
}

/** Removing a host empties these folders, so one that the site file chose must hold nothing else. */
function checkFolders(site: Site, host: LiveHost, { usedFolders }: Survey): CheckResult[] {
  if (!isNode(host) || host.state.units.containerd) return [];
  const disk = host.state.disks?.images;
  // A disk that is still to be mounted has a check of its own.
  const isTheirs = (folder: string): boolean =>
    disk && folder === site.nodes.containerdDir
      ? disk.folder === 'mounted' && !disk.holds?.includes('LABEL=garboard-images')
      : folder !== KUBELET_DATA && folder !== CONTAINERD_DATA;
  return usedFolders
    .filter(isTheirs)
    .map(
      (folder) =>
        new Diagnostic(
          `has files in ${folder}, which garboard would delete when the Node is removed`,
          'Choose an empty folder.',
        ),
    );
}

function checkResources(host: LiveHost, { cpus, memory, freeSpace }: Survey): CheckResult[] {
  // A machine sold as 2 GiB shows less.
  const [least, enough] = isControlPlane(host) ? [0.8, 1.6] : [0.3, 0.8];
  const lacksMemory = `has ${gibibytes(memory)} of memory`;
  const tight = Object.entries(freeSpace).filter(([, bytes]) => bytes < (isNode(host) ? 5 : 3) * GIBIBYTE);
  return [
    isControlPlane(host) && cpus < 2 && 'has 1 CPU, and a control-plane host should have 2',
    memory < least * GIBIBYTE
      ? new Diagnostic(`${lacksMemory}, which is too little for its roles`, `Give it ${Math.ceil(enough)} GiB or more.`)
      : memory < enough * GIBIBYTE && `${lacksMemory}, and should have ${Math.ceil(enough)} GiB`,
    ...tight.map(([folder, bytes]): CheckResult => {
      const problem = `has only ${gibibytes(bytes)} free for ${folder}`;
      return bytes < GIBIBYTE / 2 ? new Diagnostic(problem, 'Free up disk space, or give it a larger disk.') : problem;
    }),
  ];
}

function checkNewHost(host: LiveHost, survey: Survey): CheckResult[] {
  const { system = '', cgroupV2 } = host.state.facts;
  const lacking = isNode(host) ? CONTROLLERS.filter((name) => !survey.controllers.includes(name)) : [];
  const active = survey.leftovers.filter((path) => path.includes('/systemd/'));
  const data = survey.leftovers.filter((path) => !active.includes(path));
  return [
    !KNOWN_SYSTEMS.test(system) && `runs ${system || 'an unknown system'}, which garboard was not designed for`,
    lacking.length > 0 &&
      new Diagnostic(
        `is missing the cgroup controllers ${lacking.join(', ')}`,
        'Enable them on the kernel command line, as in cgroup_enable=memory, and reboot.',
      ),
    isNode(host) && !cgroupV2 && !host.state.facts.inContainer && 'uses cgroup v1, which Kubernetes is phasing out',
    isNode(host) && survey.hasSwap && 'has swap enabled. It stays enabled, and pods will not use it',
    survey.enforcesSelinux && 'has SELinux in enforcing mode, which stays on and will not confine pods',
    active.length > 0 &&
      new Diagnostic(
        `has systemd units from another Kubernetes installer: ${active.join(', ')}`,
        'Check the address. Then uninstall that cluster, or re-image the host.',
      ),
    data.length > 0 && `has files from another Kubernetes installer, which garboard does not touch: ${data.join(', ')}`,
  ];
}

function checkNetworkPaths({ state: { paths = [] } }: LiveHost): CheckResult[] {
  const blocked = paths.filter(({ isOpen }) => !isOpen);
  if (blocked.length === 0) return [];
  const problem = `cannot reach ${blocked.map(({ name, ip, port }) => `${name} at ${hostPort(ip, port)}`).join(', ')}`;
  return [
    blocked.length < paths.length
      ? problem
      : new Diagnostic(problem, 'Check the routes and firewalls between the hosts.'),
  ];
}

/** Where every host is off by much the same, it is this machine's clock that is wrong. */
export function checkClocks({ live }: PlanContext): { refusals: Refusal[]; warnings: string[] } {
  const offsetOf = ({ state }: LiveHost): number => state.survey?.clockOffset ?? 0;
  const off = live.filter((host) => Math.abs(offsetOf(host)) >= NOTABLE_OFFSET_SECONDS);
  const [first] = off;
  if (!first) return { refusals: [], warnings: [] };
  const gap = (seconds: number): string => `${Math.abs(Math.round(seconds))} s ${seconds > 0 ? 'ahead of' : 'behind'}`;
  const agree =
    live.length > 1 && live.every((host) => Math.abs(offsetOf(host) - offsetOf(first)) < NOTABLE_OFFSET_SECONDS);
  const warnings = agree
    ? [`This machine's clock is ${gap(-offsetOf(first))} the clocks of all the hosts.`]
    : off.map(
        (host) => `The clock of ${host.name} is ${gap(offsetOf(host))} this machine's. Set up time synchronisation.`,
      );
  const tooEarly = off.filter((host) => offsetOf(host) < -WORST_OFFSET_SECONDS && !host.state.record);
  const refusal: Refusal = {
    code: 'unfit-host',
    message: `the clock of ${namesOf(tooEarly)} is so far behind that a certificate issued on this machine is not valid there yet`,
    fix: 'Correct the clock that is wrong.',
  };
  return { refusals: tooEarly.length > 0 ? [refusal] : [], warnings };
}
