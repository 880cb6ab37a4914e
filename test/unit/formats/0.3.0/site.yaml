apiVersion: garboard/v1
kind: Site
name: prod
versions: { kubernetes: 1.34.3 }
ssh: { user: ops, port: 2222, bastion: jump.example.com }
network: { nodePrefix: 25, mtu: 1400, proxyMode: iptables, policy: true }
api: { port: 8443, address: 192.0.2.100, routerId: 7, extraNames: [k8s.example.com] }
dns: { domain: k8s.test, upstreams: [192.0.2.53], stubDomains: { corp.example: [192.0.2.54] }, replicas: 1 }
loadBalancer: { addresses: [192.0.2.200/29], group: infra }
etcd: { dataDir: /srv/etcd, quota: 4Gi, memory: 2Gi, heartbeatMs: 200, electionMs: 2000, frontend: true }
apiServer:
  admission: { enable: [AlwaysPullImages] }
  podSecurity: { enforce: baseline, exempt: [storage] }
  audit: { enabled: true, maxSize: 10Mi, keep: 3 }
  oidc: { issuerUrl: https://id.example.com/realm, clientId: kubernetes, ca: ./ca.crt, groupsClaim: groups }
healthCheck: { interval: 20s }
featureGates: { ImageVolume: true }
nodes:
  labels: { example.com/tier: a }
  reserved: { kube: { cpu: 500m, memory: 512Mi } }
  sysctls: { vm.max_map_count: 262144 }
  modules: [nvme_tcp]
  packages: [{ name: iscsi, apt: open-iscsi, dnf: iscsi-initiator-utils }]
  files: { /etc/own.conf: { source: ./own.conf, mode: "640" } }
  hooks: { beforeDrain: [sync], timeout: 1h }
groups:
  infra: { labels: { tier: edge }, edits: [{ key: maxPods, value: 50 }] }
firewall: { allow: [{ service: web, port: 443/tcp, from: [198.51.100.0/24] }] }
names: { domain: example.com, entries: [{ ip: 192.0.2.5, names: [registry.example.com] }] }
proxy: { https: "http://proxy.example.com:3128", noProxy: [.example.com] }
registries:
  registry.example.com: { mirrors: [https://cache.example.com], ca: ./ca.crt, username: ada, password: "${PASSWORD}" }
trustedCas: [./ca.crt]
upgrade: { maxUnavailable: 25% }
pki: { certificateLifetime: 90d }
backup:
  schedule: hourly
  keep: 3
  folder: /srv/backups
  recipients: [age1h04fmlcgwrvj8fnql6zm5vhfuzujpp8a0qsz99pc3h40plmglf8qzd45dy]
  s3: { endpoint: https://s3.example.com, bucket: backups, prefix: prod, accessKeyId: id, secretAccessKey: "${PASSWORD}" }
alerts: { webhook: "${WEBHOOK}", format: text }
storage: { volumes: { files: { type: nfs, size: 1Gi, claim: app/files } }, local: { default: true } }
addons:
  app: { chart: oci://registry.example.com/app, version: 1.0.0, values: { size: 2 }, secretValues: { key: "${PASSWORD}" } }
serve: {}
hosts:
  - { name: cp1, ip: 192.0.2.11, externalIp: 203.0.113.11, roles: [control-plane, etcd, lb], zone: a, ssh: { user: admin, address: 192.0.2.11 } }
  - { name: w1, ip: 192.0.2.21, roles: [worker, nfs], group: infra, taints: ["edge:PreferNoSchedule"] }
  - { name: w2, ip: 192.0.2.22, roles: [worker], join: script }
