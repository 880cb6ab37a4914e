import { groupsPrefixOf, type OidcProvider, oidcProvidersOf } from '../../cluster/oidc.ts';
import { KUBERNETES } from '../../cluster/paths.ts';
import type { ClusterSpec, DesiredFile } from '../../render/desired.ts';
import { textFile, yamlFile } from '../../render/files.ts';
import { extraFiles } from '../../render/shipped-files.ts';
import { trustedCasFile } from '../../render/trusted-cas.ts';
import type { Flags } from '../../render/unit-file.ts';
import { AUDIT_LOG } from '../../schema/default-folders.ts';
import type { Site } from '../../schema/site.ts';
import { MEBIBYTE } from '../../util/bytes.ts';
import { unique } from '../../util/lists.ts';
import { textOf } from '../../util/secret.ts';
import { needsOf } from '../../versions/minors.ts';

interface Policy {
  flags: Flags;
  files: DesiredFile[];
}

/** Flags that name a server, which the host's trust store may have to vouch for. */
const CALLS_OUT = /webhook-config-file$|^(authorization-config|admission-control-config-file)$/;

const OPEN_PATHS = ['/healthz', '/livez', '/readyz'];

/** Who may call the API server, what it admits, and what it logs. */
export function policiesOf(cluster: ClusterSpec): Policy {
  const { apiServer } = cluster;
  const all = [authentication(cluster), admission(apiServer), audit(cluster)];
  return {
    flags: Object.fromEntries(all.flatMap(({ flags }) => Object.entries(flags))),
    files: [...all.flatMap(({ files }) => files), ...extraFiles(cluster)],
  };
}

function authentication(cluster: ClusterSpec): Policy {
  const providers = oidcProvidersOf(cluster.apiServer);
  const file = yamlFile(`${KUBERNETES}/authentication.yaml`, {
    apiVersion: needsOf(cluster.versions.kubernetes).authenticationConfigApi,
    kind: 'AuthenticationConfiguration',
    anonymous: { enabled: true, conditions: cluster.isAdopting ? undefined : OPEN_PATHS.map((path) => ({ path })) },
    jwt: providers.length > 0 ? providers.map(authenticatorOf) : undefined,
  });
  const callsOut =
    providers.length > 0 || Object.keys(cluster.components.apiServer.args).some((flag) => CALLS_OUT.test(flag));
  return { flags: { 'authentication-config': file.path }, files: [file, ...(callsOut ? trustedCasFile(cluster) : [])] };
}

function authenticatorOf(oidc: OidcProvider): object {
  const [prefix, groupsPrefix] = [oidc.prefix, groupsPrefixOf(oidc)].map((text) => (text === '-' ? '' : text));
  return {
    issuer: { url: oidc.issuerUrl, audiences: [oidc.clientId], certificateAuthority: oidc.ca && textOf(oidc.ca) },
    claimMappings: {
      username: { claim: oidc.usernameClaim, prefix },
      groups: oidc.groupsClaim && { claim: oidc.groupsClaim, prefix: groupsPrefix },
    },
  };
}

function admission({ admission: { enable, disable }, allowPrivileged, podSecurity }: Site['apiServer']): Policy {
  const flags = {
    'allow-privileged': allowPrivileged,
    'enable-admission-plugins': unique(['NodeRestriction', ...enable.toSorted()]).join(','),
    'disable-admission-plugins': disable.toSorted().join(',') || undefined,
  };
  if (!podSecurity) return { flags, files: [] };
  const { exempt, ...defaults } = podSecurity;
  const configuration = {
    apiVersion: 'pod-security.admission.config.k8s.io/v1',
    kind: 'PodSecurityConfiguration',
    defaults,
    exemptions: { namespaces: unique(['kube-system', ...exempt]) },
  };
  const file = yamlFile(`${KUBERNETES}/admission.yaml`, {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'AdmissionConfiguration',
    plugins: [{ name: 'PodSecurity', configuration }],
  });
  return { flags: { ...flags, 'admission-control-config-file': file.path }, files: [file] };
}

/** No request's body is logged, since it may be a Secret. Health checks and leases would drown the rest. */
const DEFAULT_AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', nonResourceURLs: ['/healthz*', '/livez*', '/readyz*'] },
    { level: 'None', verbs: ['get', 'update'], resources: [{ group: 'coordination.k8s.io', resources: ['leases'] }] },
    { level: 'Metadata' },
  ],
};

/** What `audit: {}` gives. */
const DEFAULT_AUDIT_LOG: NonNullable<Site['apiServer']['audit']> = {
  enabled: true,
  file: AUDIT_LOG,
  maxSize: 100 * MEBIBYTE,
  keep: 10,
  keepDays: 30,
  compress: true,
};

function audit({ apiServer, components, isAdopting }: ClusterSpec): Policy {
  const isByFlags = ['audit-policy-file', 'audit-log-path'].some((flag) =>
    Object.hasOwn(components.apiServer.args, flag),
  );
  const log = apiServer.audit ?? DEFAULT_AUDIT_LOG;
  if (isByFlags || !log.enabled || (isAdopting && !apiServer.audit)) return { flags: {}, files: [] };
  const path = `${KUBERNETES}/audit-policy.yaml`;
  const flags = {
    'audit-policy-file': path,
    'audit-log-path': log.file,
    'audit-log-maxsize': Math.round(log.maxSize / MEBIBYTE),
    'audit-log-maxbackup': log.keep,
    'audit-log-maxage': log.keepDays,
    'audit-log-compress': log.compress,
  };
  return { flags, files: [log.policy ? textFile(path, textOf(log.policy)) : yamlFile(path, DEFAULT_AUDIT_POLICY)] };
}
