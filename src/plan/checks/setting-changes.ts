import { parse } from 'yaml';
import { runsKubeProxy } from '../../cluster/network.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import type { UnitName } from '../../cluster/units.ts';
import type { DesiredHost } from '../../render/desired.ts';
import { flagsIn, unitPath } from '../../render/unit-file.ts';
import { isControlPlane, isEtcd, isNode } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { same } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { memoized } from '../../util/memo.ts';
import { isBootstrapping, isRestoring, type LiveHost, type PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import { isAllowed } from '../core/waivers.ts';
import { type DesiredState, desiredStateOf } from '../hosts/desired-state.ts';
import { isEstablished } from '../hosts/unit-work.ts';
import { type Config, GUARDS, type Guard, type Value, valueOf } from './guarded-settings.ts';
import { checkGroupHooks, checkRemovedFiles, cloudWarnings, keyWarnings } from './site-key-changes.ts';

// The record is written before a change reaches a host, and keeps it when that host rolls it back. So a change is
// judged against what the hosts have been healthy with, and against the record only where they cannot tell.

interface Guarded {
  name: keyof typeof GUARDS;
  unit: UnitName;
  runsOn: (host: Pick<SiteHost, 'roles'>) => boolean;
  /** The flag that names its configuration file. */
  file?: string;
}

const GUARDED: Guarded[] = [
  { name: 'apiServer', unit: 'kube-apiserver', runsOn: isControlPlane, file: 'authentication-config' },
  { name: 'etcd', unit: 'etcd', runsOn: isEtcd },
  { name: 'controllerManager', unit: 'kube-controller-manager', runsOn: isControlPlane },
  { name: 'scheduler', unit: 'kube-scheduler', runsOn: isControlPlane },
  { name: 'kubelet', unit: 'kubelet', runsOn: isNode, file: 'config' },
  { name: 'kubeProxy', unit: 'kube-proxy', runsOn: isNode },
];

/** A unit's way from one configuration to the next. */
interface Transition {
  /** A value that any of these has is no change: the cluster already runs with it. */
  from: Config[];
  /** More of those. One list serves all Nodes, since a copy for each would grow with the square of their number. */
  others?: Config[];
  to: Config;
  /** False if only a record says so, which may hold a value that never ran. */
  isProven: boolean;
}

/** Refuses, or warns of, each change that would cut the cluster off. `backup` is the record of one to be restored. */
export function checkSettingChanges(context: PlanContext, round: RoundBuilder, backup?: ClusterRecord): void {
  const record = backup ?? context.record;
  round.warnings.push(...keyWarnings(context), ...cloudWarnings(context));
  if (!record || isBootstrapping(context)) return;
  round.refusals.push(...checkRemovedFiles(context), ...checkGroupHooks(context));
  checkKubeProxyRemoval(context, round);
  let ofRecord: DesiredState | undefined;
  const recorded: DesiredState = (host) => (ofRecord ??= desiredStateOfRecord(context, record))(host);
  // The hosts' files say nothing of the data that a restore brings.
  const trustsHosts = !backup && !isRestoring(context);
  for (const component of GUARDED.filter(({ unit }) => unit !== 'kube-proxy' || runsKubeProxy(context.site))) {
    const judged = new Set<string>();
    for (const transition of transitionsOf(context, component, {
      desiredState: desiredStateOf(context),
      recorded,
      trustsHosts,
    }))
      for (const guard of GUARDS[component.name]) {
        const change = changeOf(context.site, component, guard, transition);
        if (!change || judged.has(change.key)) continue;
        judged.add(change.key);
        judge(context, round, guard, change, transition.isProven);
      }
  }
}

/** The hosts decide, since the record has the new mode long before kube-proxy is removed. */
function checkKubeProxyRemoval(context: PlanContext, round: RoundBuilder): void {
  if (runsKubeProxy(context.site)) return;
  const host = context.live.find((each) => isNode(each) && context.inScope(each) && isEstablished(each, 'kube-proxy'));
  if (!host) return;
  const was = flagsIn(host.state.files[unitPath('kube-proxy')]?.text ?? '')['proxy-mode'] ?? 'nftables';
  const effect = 'kube-proxy and its rules are removed, so no Service is reachable until something else provides them';
  judge(context, round, { level: 'consent', effect }, { key: 'network.proxyMode', was, now: 'none' }, true);
}

function transitionsOf(
  context: PlanContext,
  component: Guarded,
  { desiredState, recorded, trustsHosts }: { desiredState: DesiredState; recorded: DesiredState; trustsHosts: boolean },
): Transition[] {
  const { unit, runsOn } = component;
  const hosts = context.live.filter(runsOn);
  const isCurrent = (host: LiveHost): boolean =>
    trustsHosts &&
    host.state.units[unit]?.healthyWith === desiredState(host).units.find(({ name }) => name === unit)?.digest;
  const first = hosts.find((host) => !isCurrent(host));
  if (!first) return [];
  const wanted = (host: LiveHost): Config => renderedConfig(component, desiredState(host));
  const proven = (host: LiveHost): Config | undefined =>
    isCurrent(host) ? wanted(host) : trustsHosts ? installedConfig(component, host) : undefined;
  const all = unique(hosts.flatMap((host) => proven(host) ?? []));
  const fromRecord = (host: LiveHost): Transition => ({
    from: [renderedConfig(component, recorded(host))],
    to: wanted(host),
    isProven: false,
  });
  if (runsOn !== isNode) {
    if (all.length > 0) return [{ from: all, to: wanted(first), isProven: true }];
    return trustsHosts && hasNeverRun(context, component) ? [] : [fromRecord(first)];
  }
  // Nodes differ by their edits. What the others run counts only for a change that the record has taken already.
  return hosts
    .filter((host) => isEstablished(host, unit) && !same(proven(host), wanted(host)))
    .map((host) => {
      const [own, transition] = [proven(host), fromRecord(host)];
      const isRecorded = same(transition.from, [transition.to]);
      return own ? { from: [own], others: isRecorded ? all : [], to: transition.to, isProven: true } : transition;
    });
}

/** An install that stopped at this unit: every host that should run it has its files, and it was never healthy. */
function hasNeverRun({ record, observed, live }: PlanContext, { unit, runsOn }: Guarded): boolean {
  // A kubelet has not been healthy before an API server, which may have been on a host that was re-imaged since.
  if (unit === 'kube-apiserver' && live.some((host) => isEstablished(host, 'kubelet'))) return false;
  return (
    record?.epoch === 1 &&
    record.hosts.filter(runsOn).every(({ name }) => {
      const state = observed.hosts[name];
      return state?.files[unitPath(unit)] && state.units[unit]?.healthyWith === undefined;
    })
  );
}

const flagsOf = memoized(flagsIn);
// Each Node has a unit of its own, and most have the same file.
const parsed = memoized((file: string): Pick<Config, 'file'> => ({ file: parse(file) }));
const configOf = memoized((unit: string, file: string): Config => ({ flags: flagsOf(unit), ...parsed(file) }));

function renderedConfig({ unit, file }: Guarded, { files }: DesiredHost): Config {
  const textAt = (path = ''): string => {
    const content = files.get(path)?.content;
    return content?.kind === 'text' ? content.text : '';
  };
  const unitText = textAt(unitPath(unit));
  return configOf(unitText, textAt(file && flagsOf(unitText)[file]));
}

/** Undefined unless the host's files are garboard's, and those with which the unit was healthy. */
function installedConfig({ unit, file }: Guarded, { state }: LiveHost): Config | undefined {
  const { healthyWith, startedWith = healthyWith } = state.units[unit] ?? {};
  const textAt = (path: string): string | undefined =>
    state.files[path]?.condition === 'intact' ? state.files[path].text : undefined;
  const unitText = textAt(unitPath(unit));
  const fileText = file ? textAt(flagsOf(unitText ?? '')[file] ?? '') : '';
  if (!healthyWith || startedWith !== healthyWith || unitText === undefined || fileText === undefined) return undefined;
  return configOf(unitText, fileText);
}

/** Today's hosts, with the guarded settings as a record has them. An early record lacks some sections. */
function desiredStateOfRecord(context: PlanContext, { settings, hosts: recordedHosts }: ClusterRecord): DesiredState {
  const { site } = context;
  const { components, apiServer, nodes, groups = {} } = settings as Partial<Site>;
  const {
    admission = { enable: [], disable: [] },
    allowPrivileged = true,
    signRequests = true,
    oidc,
    oidcProviders,
    podSecurity,
  } = apiServer ?? {};
  const hostSettings = new Map(
    recordedHosts.map(({ name, settings: own }) => [name, own as Partial<SiteHost> | undefined]),
  );
  const asRecorded = <Host extends SiteHost>(host: Host): Host => {
    const { edits, group } = hostSettings.get(host.name) ?? {};
    return { ...host, edits, group };
  };
  const desiredState = desiredStateOf({
    ...context,
    site: {
      ...site,
      components: { ...site.components, ...components },
      apiServer: {
        ...site.apiServer,
        admission,
        allowPrivileged,
        signRequests,
        podSecurity,
        oidc: oidc && { ...oidc, ca: undefined },
        oidcProviders: oidcProviders?.map((provider) => ({ ...provider, ca: undefined })),
      },
      nodes: { ...site.nodes, edits: nodes?.edits },
      // The record has only the names of their files.
      groups: Object.fromEntries(
        Object.entries(groups).map(([name, group]) => [name, { ...group, files: undefined, staticPods: undefined }]),
      ),
      hosts: site.hosts.map(asRecorded),
    },
  });
  return (host) => desiredState(asRecorded(host));
}

interface Change {
  key: string;
  was: Value;
  now: Value;
}

function changeOf(
  site: Site,
  { name }: Guarded,
  guard: Guard,
  { from, others = [], to }: Transition,
): Change | undefined {
  const { flag = '', field, when = () => true } = guard;
  const isInArgs = Object.hasOwn(site.components[name].args, flag);
  const now = valueOf(guard, to);
  const isChange = (config: Config): boolean => valueOf(guard, config) !== now && when(valueOf(guard, config), now);
  const [former] = from;
  if (!former || (guard.canUndo && !isInArgs) || !from.every(isChange) || !others.every(isChange)) return undefined;
  if (!isInArgs && guard.own?.test(valueOf(guard, former) ?? '')) return undefined;
  const isEdit = field && !isInArgs && former.flags[flag] === undefined;
  const key = (isInArgs ? undefined : guard.key) ?? (isEdit ? `edits.${field}` : `components.${name}.args.${flag}`);
  return { key, was: valueOf(guard, former), now };
}

function judge(
  { allow }: PlanContext,
  round: RoundBuilder,
  { level, effect }: Guard,
  { key, was, now }: Change,
  isProven: boolean,
): void {
  const shown = (value: Value): string => (value === '' ? 'empty' : (value ?? 'unset'));
  const way = `from ${shown(was)} to ${shown(now)}`;
  const waiver = level === 'fixed' && isProven ? undefined : `change-setting=${key}`;
  if (level === 'warning' || (waiver && isAllowed(waiver, allow))) {
    round.warnings.push(`${key} changes ${way}: ${effect}.`);
    return;
  }
  const otherwise = isProven ? 'To go ahead' : 'If the cluster never ran with the old value, or to go ahead';
  round.refuse({
    code: 'fixed-setting',
    message: `${key} cannot change ${way}: ${effect}`,
    fix: `${was === undefined ? 'Remove the setting again' : `Undo the change, so that it is ${shown(was)} again`}.${waiver ? ` ${otherwise}, add --allow ${waiver}.` : ''}`,
    ...(waiver && { allow: waiver }),
  });
}
