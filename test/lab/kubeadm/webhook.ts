import { expect } from 'vitest';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import type { TestLab } from '../lab.ts';
import { eventually } from '../process.ts';

// busybox has no TLS, so the pod borrows the host's HAProxy. It denies each request, with the uid that it was given.
const CONFIG = `defaults
  mode http
  timeout client 10s
  timeout server 10s
  timeout connect 10s
frontend webhook
  bind :8443 ssl crt /webhook/tls.pem
  option http-buffer-request
  http-request return status 200 content-type application/json lf-string '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"%[req.body,json_query("$.request.uid")]","allowed":false,"status":{"message":"the webhook was asked"}}}'
`;

/** A validating webhook behind a Service, for the namespace `guarded`. */
export async function deployWebhook(lab: TestLab) {
  const keys = await pki.createKeys();
  const spec = { authority: 'cluster', commonName: 'webhook', usages: ['server'], names: ['webhook.default.svc'] };
  const { cert, key } = await pki.issue(keys, spec, DAY_MS);
  const [metadata, labels] = [{ name: 'webhook' }, { app: 'webhook' }];
  const mounts = { '/host-sbin': '/usr/sbin', '/lib': '/usr/lib', '/lib64': '/usr/lib64', '/usr/lib': '/usr/lib' };
  const container = {
    name: 'webhook',
    image: 'localhost/garboard/busybox:1.37.0',
    imagePullPolicy: 'Never',
    command: ['/host-sbin/haproxy', '-n', '100', '-f', '/webhook/haproxy.cfg'],
    volumeMounts: [...Object.keys(mounts), '/webhook'].map((mountPath, index) => ({ name: `v${index}`, mountPath })),
  };
  const sources = [
    ...Object.values(mounts).map((path) => ({ hostPath: { path } })),
    { secret: { secretName: 'webhook' } },
  ];
  const hook = {
    name: 'webhook.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: {
      caBundle: btoa(keys.authorities.cluster.cert),
      service: { ...metadata, namespace: 'default', port: 8443 },
    },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'guarded' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
  };
  const items = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'guarded' } },
    { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { 'tls.pem': cert + key, 'haproxy.cfg': CONFIG } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 8443 }] } },
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { ...metadata, labels },
      spec: { containers: [container], volumes: sources.map((source, index) => ({ name: `v${index}`, ...source })) },
    },
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata,
      webhooks: [hook],
    },
  ];
  await lab.kubectl('cp1', `apply -f - <<'END'\n${JSON.stringify({ apiVersion: 'v1', kind: 'List', items })}\nEND`);
  const expectCalled = async () =>
    expect(await lab.kubectl('cp1', '-n guarded create secret generic tried 2>&1 || true')).toContain(
      'the webhook was asked',
    );
  await eventually(expectCalled, 90);
  return {
    expectCalled,
    remove: () => lab.kubectl('cp1', 'delete validatingwebhookconfiguration/webhook pod/webhook --now'),
  };
}
