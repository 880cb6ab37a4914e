import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Problem } from '../../errors/site-error.ts';
import type { Site } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { minorOf, versionProblems } from '../../versions/minors.ts';
import { SOFTWARE, type Versions } from '../../versions/software.ts';
import { draftHosts, isSet, validAt } from '../tree/partial.ts';
import { readableSite } from '../tree/readable.ts';
import { problemIn, type Tree } from '../tree/tree.ts';
import { addonFindings } from './addons.ts';
import { artifactProblems } from './artifacts.ts';
import { firewallFindings } from './firewall.ts';
import { flagFindings } from './flags.ts';
import { repeatedAddressProblems, roleProblems } from './hosts.ts';
import { dnsAddressFindings, familyFindings, rangeFindings } from './network.ts';
import { nodeFindings } from './nodes.ts';
import { openstackFindings } from './openstack.ts';
import { settingFindings } from './settings.ts';
import { storageFindings } from './storage.ts';

/** The rules that span several values. They judge whatever is readable, so a bad value elsewhere hides nothing. */
export function crossFieldProblems(root: Tree, site: Site | undefined): Problem[] {
  const hosts = draftHosts(root);
  const readable = readableSite(root, site);
  const checks = [
    familyFindings,
    dnsAddressFindings,
    nodeFindings,
    firewallFindings,
    settingFindings,
    flagFindings,
    openstackFindings,
    addonFindings,
    storageFindings,
  ];
  const findings = [...rangeFindings(root, hosts), ...checks.flatMap((check) => check(readable))];
  return [
    ...pinProblems(root),
    ...artifactProblems(root),
    ...viaProblems(root),
    ...backupProblems(root),
    ...roleProblems(root, hosts),
    ...repeatedAddressProblems(root, hosts),
    ...findings.map(([path, diagnostic]) => problemIn(root, path, diagnostic)),
  ];
}

function pinProblems(root: Tree): Problem[] {
  const pins: Partial<Versions> = {};
  for (const component of SOFTWARE) {
    pins[component] = validAt(root, ['versions', component], siteSchema.shape.versions.shape[component]);
  }
  if (!pins.kubernetes) return [];
  return versionProblems({ ...pins, kubernetes: pins.kubernetes }).map((problem) =>
    problemIn(root, ['versions', problem.component], problem),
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
    "a backup holds the cluster's keys, so it must be encrypted to leave a host",
    'Make a key with age-keygen, and list its public key in backup.recipients.',
  );
  return [problemIn(root, ['backup', 's3'], diagnostic)];
}
