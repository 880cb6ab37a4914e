import { layersOf } from '../../cluster/node-layers.ts';
import type { UnitName } from '../../cluster/units.ts';
import { holdsCertificates } from '../../cluster/upkeep/certificates.ts';
import { limitsOf, whyEtcdStaysRoot } from '../../components/index.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { isEtcd, isNode } from '../../schema/roles.ts';
import { GLIBC, lacksGlibc, needsSystemRunc, usesPackages } from '../../versions/glibc.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import type { CheckResult } from './check-result.ts';

/** The defaults that a host does without. Each is named while its unit is about to start with new settings. */
export function checkDefaults(context: PlanContext, host: LiveHost): CheckResult[] {
  const { site } = context;
  const { facts, survey, units } = host.state;
  const isDue = (unit: UnitName): boolean =>
    units[unit]?.healthyWith !== desiredStateOf(context)(host).units.find(({ name }) => name === unit)?.digest;
  const asRoot = isEtcd(host) && whyEtcdStaysRoot(site, facts);
  const fixed = isNode(host) ? (survey?.fixedLimits ?? {}) : {};
  const low =
    Object.keys(fixed).length > 0
      ? limitsOf(layersOf(site, host)).filter(([name, least]) => (fixed[name] ?? least) < least)
      : [];
  return [
    typeof asRoot === 'string' && isDue('etcd') && `runs etcd as root, since ${asRoot}`,
    low.length > 0 &&
      isDue('kubelet') &&
      `cannot set ${low.map(([name, least]) => `${name} from ${fixed[name]} to ${least}`).join(' or ')}, so that default is skipped`,
  ];
}

export function checkGlibc({ site, observed: { bundled } }: PlanContext, host: LiveHost): CheckResult {
  const { facts } = host.state;
  const found = `has glibc ${facts.glibc}`;
  if (holdsCertificates(host) && !site.artifacts.node && lacksGlibc(facts, GLIBC.any))
    return new Diagnostic(`${found}, and garboard's daemon needs ${GLIBC.any}`, 'Use a newer system.');
  if (!isNode(host) && !isEtcd(host)) return false;
  if (usesPackages(site, bundled) && lacksGlibc(facts, GLIBC.packages))
    return new Diagnostic(
      `${found}, and the programs of the source packages need ${GLIBC.packages}`,
      'Set artifacts.source to upstream, or use a newer system.',
    );
  return (
    isNode(host) &&
    needsSystemRunc(site, facts, bundled) &&
    `${found}, which is too old for the runc of the source packages, so it uses its system's own`
  );
}
