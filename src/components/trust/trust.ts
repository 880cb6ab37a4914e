import { osPackage } from '../../cluster/packages.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, Part } from '../../render/desired.ts';
import { setupPart, setupUnit } from '../../render/setup-unit.ts';
import { trustedCasFile } from '../../render/trusted-cas.ts';
import trustScript from './trust.sh?raw';

export const trust: Component = {
  docs: { hosts: 'hosts of a site with `trustedCas`', job: "the site's CAs in the trust store" },
  runsOn: (_host, site) => site.trustedCas.length > 0,
  files: renderTrust,
  unit: setupUnit('garboard-trust'),
  needs: [{ package: osPackage('ca-certificates') }],
};

function renderTrust(cluster: ClusterSpec): Part {
  const order = ["Description=The site's CAs in the trust store", 'Before=containerd.service kube-apiserver.service'];
  return setupPart('garboard-trust', trustScript, order, trustedCasFile(cluster));
}
