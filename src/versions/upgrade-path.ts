import coerce from 'semver/functions/coerce.js';
import compare from 'semver/functions/compare.js';
import { minorOf, needsOf, SUPPORTED_MINORS, supports } from './minors.ts';
import {
  type BundledVersions,
  type SiteSourceName,
  SOFTWARE,
  type Software,
  type SourceName,
  type Versions,
} from './software.ts';

export interface Route {
  source: SiteSourceName;
  bundled?: BundledVersions;
  /** The operator's own choice of Kubernetes patches to pass through. */
  via: readonly string[];
}

/** The release of each Kubernetes minor that an upgrade passes through, unless the site names another. */
const INTERMEDIATE_KUBERNETES: Record<SourceName, string[]> = {
  upstream: ['1.33.13', '1.34.10', '1.35.9', '1.36.4'],
  packages: ['1.33.4', '1.34.3'],
};

/** Before etcd may leave a minor, every member must run `floor` or later: earlier ones can lose track of members. */
const ETCD_MINORS = [
  { minor: '3.5', floor: '3.5.32', intermediate: '3.5.33' },
  { minor: '3.6', floor: '3.6.11', intermediate: '3.6.14' },
];

/** containerd goes from minor to minor, or from one long-term release to the next. */
const INTERMEDIATE_CONTAINERD = ['2.0.7', '2.1.9', '2.2.4', '2.3.4'];
const CONTAINERD_LONG_TERM = ['1.7', '2.3'];

export const compareVersions = (a: string, b: string): number => compare(coerce(a) ?? '0.0.0', coerce(b) ?? '0.0.0');
export const compareMinors = (a: string, b: string): number => compareVersions(minorOf(a), minorOf(b));

/** By how many minors a kubelet or kube-proxy may be older than an API server. */
export const MAX_KUBELET_SKEW = 3;

export const minorsBetween = (from: string, to: string): number =>
  (coerce(to)?.minor ?? 0) - (coerce(from)?.minor ?? 0);

export const isOneContainerdStep = (from: string, to: string): boolean => nextContainerd(from, to) === to;

export const movedBetween = (from: Versions, to: Versions): Software[] =>
  SOFTWARE.filter((component) => from[component] !== to[component]);

/**
 * The versions after one more upgrade step towards the target, which every neighbour supports. Undefined where no step is
 * left, or none is known. Going back is the caller's to allow.
 */
export function nextUpgradeStep(running: Versions, target: Versions, route: Route): Versions | undefined {
  const needs = needsOf(running.kubernetes);
  const etcd = nextEtcd(running.etcd, target.etcd);
  const kubernetes = nextKubernetes(running.kubernetes, target.kubernetes, route);
  const isReadyFor = (version: string): boolean =>
    (['etcd', 'containerd'] as const).every(
      (each) => running[each] === target[each] || supports(needsOf(version), each, running[each]),
    );
  const steps: (Partial<Versions> | false)[] = [
    supports(needs, 'etcd', etcd) && { etcd },
    { runc: target.runc, cni: target.cni },
    supports(needs, 'containerd', target.containerd) && {
      containerd: nextContainerd(running.containerd, target.containerd),
    },
    kubernetes !== undefined && isReadyFor(kubernetes) && { kubernetes },
    running.kubernetes === target.kubernetes && {
      coredns: target.coredns,
      pause: target.pause,
      busybox: target.busybox,
    },
  ];
  return steps.map((step) => ({ ...running, ...step })).find((next) => movedBetween(running, next).length > 0);
}

function nextEtcd(running: string, target: string): string {
  const index = ETCD_MINORS.findIndex(({ minor }) => minor === minorOf(running));
  const [own, next] = [ETCD_MINORS[index], ETCD_MINORS[index + 1]];
  if (!own || compareMinors(target, running) <= 0) return target;
  if (compareVersions(running, own.floor) < 0) return own.intermediate;
  return next && compareMinors(target, next.minor) > 0 ? next.intermediate : target;
}

function nextContainerd(running: string, target: string): string {
  const isLongTerm = (version: string): boolean => CONTAINERD_LONG_TERM.includes(minorOf(version));
  const ahead = INTERMEDIATE_CONTAINERD.filter(
    (intermediate) => compareMinors(intermediate, running) > 0 && compareMinors(intermediate, target) <= 0,
  );
  const intermediate = (isLongTerm(running) && ahead.find(isLongTerm)) || ahead[0];
  return intermediate && compareMinors(intermediate, target) < 0 ? intermediate : target;
}

function nextKubernetes(running: string, target: string, { source, via, bundled }: Route): string | undefined {
  const next = SUPPORTED_MINORS[SUPPORTED_MINORS.indexOf(minorOf(running)) + 1];
  if (next === undefined || compareMinors(target, next) <= 0) return target;
  // A release that the bundle lacks is still named, so that the error can say what to add.
  const intermediates = INTERMEDIATE_KUBERNETES[bundled?.source ?? (source === 'bundle' ? 'upstream' : source)];
  return [...via, ...(bundled?.versions.kubernetes ?? []), ...intermediates].find(
    (version) => minorOf(version) === next,
  );
}
