import { type AppliedSettings, NO_SETTINGS, packagesOf, settingLayersOf } from '../../cluster/host-settings.ts';
import { UNIT_NAMES } from '../../desired/units.ts';
import { isCore } from '../../schema/roles.ts';
import { same } from '../../util/compare.ts';
import { compact, unique } from '../../util/lists.ts';
import type { PlanContext } from '../core/context.ts';
import type { RoundBuilder, StepId, StepSpec } from '../core/round-builder.ts';
import type { ConfigureHost } from '../core/step.ts';
import { batchesOf, batchSizeOf } from './batches.ts';
import { installStep, type PreparedHost } from './prepare-host.ts';
import { driftNote } from './unit-work.ts';

/**
 * The site's own packages, files, modules and sysctls. One host goes first, so that a bad setting stops there. Hosts that are in
 * service follow in batches, and only their Node's units wait for this, so that it can hold up no repair of the control plane.
 */
export function planHostSettings(context: PlanContext, round: RoundBuilder, hosts: PreparedHost[]): void {
  const work = new Map(hosts.map((host) => [host, compact([packagesStep(context, host), configureStep(host)])]));
  // A worker is the better host to try a setting on.
  const due = hosts
    .filter((host) => work.get(host)?.length)
    .sort((a, b) => Number(isCore(a.host)) - Number(isCore(b.host)));
  if (due.length === 0) return;
  const isInService = ({ host }: PreparedHost): boolean =>
    Object.values(host.state.units).some((unit) => unit?.healthyWith);
  const [serving, blank] = [due.filter(isInService), due.filter((host) => !isInService(host))];
  const size = batchSizeOf(
    context.site,
    serving.map(({ host }) => host),
  );
  const planBatch = (before: StepId[], batch: PreparedHost[]): StepId[] =>
    batch.map((prepared) => {
      const needs = [...before, ...prepared.steps];
      prepared.settings = round.addInOrder((work.get(prepared) ?? []).map((step) => ({ ...step, needs })));
      if (!isInService(prepared)) prepared.steps.push(prepared.settings);
      return prepared.settings;
    });
  [blank.slice(0, 1), blank.slice(1), ...batchesOf(serving, size)]
    .filter((batch) => batch.length > 0)
    .reduce(planBatch, []);
}

function packagesStep({ site }: PlanContext, { host }: PreparedHost): StepSpec | undefined {
  const { missingTools, facts } = host.state;
  if (missingTools.length === 0 || !facts.packageManager) return undefined;
  const wanted = packagesOf(settingLayersOf(site, host), facts.packageManager);
  return installStep(
    'site-packages',
    host,
    wanted.filter(({ tool }) => missingTools.includes(tool)),
  );
}

function configureStep({ host, desired, changes: all }: PreparedHost): StepSpec | undefined {
  const { settings: former = NO_SETTINGS, settingsDrift = [] } = host.state;
  const { settings: applied = NO_SETTINGS } = desired;
  const changes = Object.keys(applied.files).flatMap((path) => all.get(path) ?? []);
  if (changes.length + settingsDrift.length === 0 && same(former, applied)) return undefined;

  const gone = (names: (settings: AppliedSettings) => string[]): string[] =>
    names(former).filter((name) => !names(applied).includes(name));
  const dropped = {
    // One that the ledger lacks was never written, or is gone already.
    files: gone(({ files }) => Object.keys(files)).filter((path) => host.state.files[path]),
    sysctls: gone(({ sysctls }) => Object.keys(sysctls)),
    modules: gone(({ modules }) => modules),
  };
  const written = Object.entries(applied.files).filter(
    ([path, { recipe }]) => all.has(path) || former.files[path]?.recipe !== recipe,
  );
  const starting = written.flatMap(([, { restart }]) => restart);
  const leaving = gone(({ files }) => Object.keys(files)).flatMap((path) => former.files[path]?.restart ?? []);
  // garboard starts its own units, in their order.
  const restarts = unique([...starting, ...leaving]).map((unit) => ({
    unit,
    starts: starting.includes(unit) && !UNIT_NAMES.some((name) => name === unit),
  }));
  const action: ConfigureHost = { kind: 'configure-host', changes, dropped, applied, restarts };
  const drift = settingsDrift.length > 0 ? ` (drift: ${settingsDrift.join(', ')})` : '';
  return { verb: 'settings', host: host.name, summary: summaryOf(action, former) + drift + driftNote(changes), action };
}

function summaryOf({ changes, dropped, applied, restarts }: ConfigureHost, former: AppliedSettings): string {
  const isSites = (path: string): boolean => !path.includes('garboard');
  const sysctls = Object.entries(applied.sysctls).filter(([name, value]) => former.sysctls[name] !== value);
  const parts: [string, string[]][] = [
    ['write', changes.map(({ file }) => file.path).filter(isSites)],
    ['load', applied.modules.filter((name) => !former.modules.includes(name))],
    ['set', sysctls.map(([name, value]) => `${name}=${value}`)],
    ['check', applied.programs.filter((path) => !former.programs.includes(path))],
    ['undo', [...dropped.files.filter(isSites), ...dropped.sysctls, ...dropped.modules]],
    ['restart', restarts.map(({ unit }) => unit)],
  ];
  const said = parts.filter(([, names]) => names.length > 0).map(([verb, names]) => `${verb} ${names.join(', ')}`);
  return said.length > 0 ? `host settings: ${said.join('; ')}` : 'apply the host settings';
}
