import { groupsPrefixOf, MAX_OIDC_PROVIDERS } from '../../cluster/oidc.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export const clusterSettingDiagnostics = (site: ReadableSite): DiagnosticAt<Path>[] => [
  ...oidcDiagnostics(site),
  ...stubDomainDiagnostics(site),
  ...schedulerDiagnostics(site),
  ...diagnosticIf(
    site.metricsServer && site.monitoring?.metricsServer.enabled,
    ['metricsServer'],
    'monitoring has metrics-server too',
    'Remove this key, or set monitoring.metricsServer.enabled to false.',
  ),
];

function oidcDiagnostics({ apiServer }: ReadableSite): DiagnosticAt<Path>[] {
  const { oidc, oidcProviders: all = [] } = apiServer ?? {};
  const at = ['apiServer', 'oidcProviders'];
  return [
    ...diagnosticIf(
      oidc && all.length > 0,
      at,
      'apiServer.oidc is set too',
      'Move that provider to the start of this list.',
    ),
    ...diagnosticIf(
      all.length > MAX_OIDC_PROVIDERS,
      at,
      `there are more than ${MAX_OIDC_PROVIDERS} providers`,
      'Remove some.',
    ),
    ...all.flatMap(({ issuerUrl, prefix, groupsClaim, groupsPrefix = prefix }, index) => [
      ...diagnosticIf(
        all.slice(0, index).some((other) => other.issuerUrl === issuerUrl),
        [...at, index, 'issuerUrl'],
        'this provider is already listed',
        'Keep one of them.',
      ),
      ...diagnosticIf(
        all.slice(0, index).some((other) => overlaps(other.prefix, prefix)),
        [...at, index, 'prefix'],
        `the prefix ${prefix} overlaps that of another provider, so the users of one could pass for those of the other`,
        'Give each provider a prefix that does not begin with that of another.',
      ),
      ...diagnosticIf(
        groupsClaim !== undefined &&
          all
            .slice(0, index)
            .some(
              (other) =>
                other.groupsClaim && !overlaps(other.prefix, prefix) && overlaps(groupsPrefixOf(other), groupsPrefix),
            ),
        [...at, index],
        `the prefix ${groupsPrefix} of its groups overlaps that of another provider, so one could name the groups of the other`,
        'Give each provider a groupsPrefix that does not begin with that of another.',
      ),
    ]),
  ];
}

/** `-` is no prefix. */
const overlaps = (a: string, b: string): boolean => [a, b].includes('-') || a.startsWith(b) || b.startsWith(a);

const stubDomainDiagnostics = ({ dns }: ReadableSite): DiagnosticAt<Path>[] =>
  Object.entries(dns?.stubDomains ?? {}).flatMap(([domain, servers]) => {
    const path = ['dns', 'stubDomains', domain];
    const isClusters = [`svc.${dns?.domain}`, `pod.${dns?.domain}`].some(
      (own) =>
        (`.${own}`.endsWith(`.${domain}`) && domain.length >= (dns?.domain.length ?? 0)) || domain.endsWith(`.${own}`),
    );
    return [
      ...diagnosticIf(isClusters, path, `the names of Services and pods are in ${domain}`, 'Choose another domain.'),
      ...diagnosticIf(servers.length === 0, path, 'this domain has no server', 'List one, as in [192.0.2.53].'),
    ];
  });

function schedulerDiagnostics({ scheduler, components }: ReadableSite): DiagnosticAt<Path>[] {
  if (!scheduler) return [];
  const { clientConnection } = scheduler.config;
  return [
    ...diagnosticIf(
      components?.scheduler.args.config,
      ['scheduler'],
      'components.scheduler.args.config is set too',
      'Keep one of them.',
    ),
    ...diagnosticIf(
      Object.hasOwn(clientConnection ?? {}, 'kubeconfig'),
      ['scheduler', 'config', 'clientConnection', 'kubeconfig'],
      'the scheduler authenticates with the certificate that garboard issues',
      'Remove it.',
    ),
  ];
}
