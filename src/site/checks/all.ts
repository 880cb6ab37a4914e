import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Problem } from '../../errors/site-error.ts';
import type { Site } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { minorOf, versionDiagnostics } from '../../versions/minors.ts';
import { SOFTWARE, type Versions } from '../../versions/software.ts';
import { isSet, partialHosts, validAt } from '../tree/partial.ts';
import { readableSite } from '../tree/readable.ts';
import { problemIn, type Tree } from '../tree/tree.ts';
import { addonDiagnostics } from './addons.ts';
import { artifactProblems } from './artifacts.ts';
import { clusterSettingDiagnostics } from './cluster-settings.ts';
import { driverDiagnostics } from './drivers.ts';
import { firewallDiagnostics } from './firewall.ts';
import { flagDiagnostics } from './flags.ts';
import { hostSettingDiagnostics } from './host-settings.ts';
import { repeatedAddressProblems, roleProblems } from './hosts.ts';
import { ingressAddressDiagnostics, loadBalancerDiagnostics } from './load-balancer.ts';
import { dnsAddressDiagnostics, familyDiagnostics, rangeDiagnostics } from './network.ts';
import { nodeDiagnostics } from './nodes.ts';
import { openstackDiagnostics } from './openstack.ts';
import { settingDiagnostics } from './settings.ts';
import { storageDiagnostics } from './storage.ts';

/** The rules that span several values. They judge whatever is readable, so a bad value elsewhere hides nothing. */
export function crossFieldProblems(root: Tree, site: Site | undefined): Problem[] {
  const hosts = partialHosts(root);
  const readable = readableSite(root, site);
  const checks = [
    familyDiagnostics,
    dnsAddressDiagnostics,
    loadBalancerDiagnostics,
    nodeDiagnostics,
    hostSettingDiagnostics,
    clusterSettingDiagnostics,
    driverDiagnostics,
    firewallDiagnostics,
    settingDiagnostics,
    flagDiagnostics,
    openstackDiagnostics,
    addonDiagnostics,
    storageDiagnostics,
  ];
  const diagnostics = [
    ...rangeDiagnostics(root, hosts),
    ...checks.flatMap((check) => check(readable)),
    ...ingressAddressDiagnostics(readable, isSet(root, ['loadBalancer']) && !readable.loadBalancer),
  ];
  return [
    ...pinProblems(root),
    ...artifactProblems(root),
    ...viaProblems(root),
    ...backupProblems(root),
    ...roleProblems(root, hosts),
    ...repeatedAddressProblems(root, hosts),
    ...diagnostics.map(([path, diagnostic]) => problemIn(root, path, diagnostic)),
  ];
}

function pinProblems(root: Tree): Problem[] {
  const pins: Partial<Versions> = {};
  for (const component of SOFTWARE) {
    pins[component] = validAt(root, ['versions', component], siteSchema.shape.versions.shape[component]);
  }
  if (!pins.kubernetes) return [];
  return versionDiagnostics({ ...pins, kubernetes: pins.kubernetes }).map(([component, diagnostic]) =>
    problemIn(root, ['versions', component], diagnostic),
  );
}

function viaProblems(root: Tree): Problem[] {
  const via = validAt(root, ['upgrade', 'via'], siteSchema.shape.upgrade.unwrap().shape.via) ?? [];
  return via.flatMap((version, index) => {
    const first = via.find((other) => minorOf(other) === minorOf(version));
    if (first === version) return [];
    const diagnostic = new Diagnostic(`${first} is already listed for Kubernetes ${minorOf(version)}`, 'Keep one.');
    return [problemIn(root, ['upgrade', 'via', index], diagnostic)];
  });
}

function backupProblems(root: Tree): Problem[] {
  const recipients = validAt(root, ['backup', 'recipients'], siteSchema.shape.backup.unwrap().shape.recipients);
  if (!isSet(root, ['backup', 's3']) || recipients?.length !== 0) return [];
  const diagnostic = new Diagnostic(
    "a backup contains the cluster's private keys, so it must be encrypted before it is uploaded to S3",
    'Make a key with age-keygen, and list its public key in backup.recipients.',
  );
  return [problemIn(root, ['backup', 's3'], diagnostic)];
}
