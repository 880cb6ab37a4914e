import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { inject } from 'vitest';
import { fetchHelm } from '../../src/addons/helm-program.ts';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { exec } from '../../src/system/exec.ts';
import { HELM_VERSIONS } from '../../src/versions/tools.ts';
import { hostOf, siteOf } from '../model/sites.ts';

const folder = mkdtempSync(join(inject('scratch'), 'charts-'));
const store = openArtifactStore({ source: 'packages', lockFile: join(folder, 'lock.json'), onProgress() {} });

/** The one that lock files and bundles of 0.2.1 pin. */
export const HELM_3 = '3.19.0';

/** The real Helm, from conda-forge. Fetching it through a store pins it in that store's lock file. */
export function helmProgram(version: string, through = store) {
  return fetchHelm({ ...siteOf([hostOf('cp1', 'ce')]), artifacts: { source: 'packages' } }, through, version);
}

export async function helmAt(version: string, ...args: string[]) {
  const env = { HELM_CONFIG_HOME: folder, HELM_CACHE_HOME: folder, DOCKER_CONFIG: folder };
  return exec((await helmProgram(version)).path, args, { env });
}

export const helm = (...args: string[]) => helmAt(HELM_VERSIONS.packages, ...args);

const FILES = {
  'values.yaml':
    'image: localhost/garboard/busybox:1.37.0\ngreeting: hello\npassword: none\nreplicas: 1\nbroken: false\n',
  'templates/all.yaml': `apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Name }} }
data:
  index.html: {{ printf "%s from %s" .Values.greeting .Chart.Version | quote }}
---
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }} }
stringData: { password: {{ .Values.password | quote }}, fixed: written-in-the-chart }
---
apiVersion: v1
kind: Service
metadata: { name: {{ .Release.Name }} }
spec:
  selector: { app: {{ .Release.Name }} }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  annotations:
spec:
  replicas: {{ .Values.replicas }}
  selector: { matchLabels: { app: {{ .Release.Name }} } }
  template:
    metadata: { labels: { app: {{ .Release.Name }}, chart: {{ .Chart.Version | quote }} } }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {{ .Values.image }}
          command: [sh, -c, {{ if .Values.broken }}"echo no database; exit 1"{{ else }}"httpd -f -p 8080 -h /site"{{ end }}]
          resources: { requests: { cpu: 0.010 } }
          readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 }
          volumeMounts: [{ name: site, mountPath: /site }]
      volumes: [{ name: site, configMap: { name: {{ .Release.Name }} } }]
`,
};

/** Writes a chart that serves a greeting and its own version, and returns its folder. */
export function writeChart(version: string, parent = mkdtempSync(join(folder, 'source-')), chart = 'web') {
  for (const [name, text] of Object.entries({
    ...FILES,
    'Chart.yaml': `apiVersion: v2\nname: ${chart}\nversion: ${version}\n`,
  })) {
    mkdirSync(dirname(join(parent, chart, name)), { recursive: true });
    writeFileSync(join(parent, chart, name), text);
  }
  return join(parent, chart);
}

/** A chart repository on loopback, with those versions of the chart. Its path is new, so no cache has its charts. */
export async function startChartRepository(versions: string[], login?: string, chart = 'web') {
  const root = mkdtempSync(join(folder, 'repository-'));
  for (const version of versions) await helm('package', writeChart(version, undefined, chart), '--destination', root);
  await helm('repo', 'index', root);
  const requests: string[] = [];
  const listener: RequestListener = ({ url = '', headers }, response) => {
    requests.push(url);
    if (login && headers.authorization !== `Basic ${Buffer.from(login).toString('base64')}`)
      response.writeHead(401).end();
    else if (existsSync(join(folder, url))) response.end(readFileSync(join(folder, url)));
    else response.writeHead(404).end();
  };
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const archiveOf = (version: string) => join(root, `${chart}-${version}.tgz`);
  return {
    host,
    url: `http://${host}/${basename(root)}`,
    requests,
    listener,
    archiveOf,
    stop: () => void server.close(),
  };
}
