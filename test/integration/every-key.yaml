# Every key that takes a value. Hosts, groups and deny entries share the rest of theirs with nodes, ssh and allow.
apiVersion: garboard/v1
kind: Site
name: prod
versions:
  kubernetes: 1.34.3
  etcd: 3.6.14
  containerd: 2.1.9
  runc: 1.4.3
  cni: 1.9.1
  coredns: 1.12.1
  pause: 3.10.1
  busybox: 1.37.0-1
artifacts:
  source: bundle
  bundle: ./prod.bundle
  node: ./node
  crictl: ./crictl
  mirror: https://mirror.example.com/files
  imagePrefix: registry.example.com/k8s
ssh:
  user: ops
  port: 2222
  configFile: ./ssh_config
  identityFile: ./id
  bastion: jump.example.com
  sudoPassword: sesame
network:
  pods: 10.244.0.0/16,fd00:1::/56
  services: 10.96.0.0/12,fd00:2::/112
  nodePrefix: 25
  nodePrefix6: 64
  driver: builtin
  nodeRanges: true
  policy: true
  backend: vxlan
  mtu: 1400
  proxyMode: iptables
api: { port: 8443, address: 192.0.2.100, extraNames: [k8s.example.com], routerId: 7 }
dns: { managed: true, address: 10.96.0.53, domain: k8s.test, upstreams: [192.0.2.53], stubDomains: { corp.example: [192.0.2.54] }, group: infra, replicas: 1 }
loadBalancer: { addresses: [192.0.2.200/29, 192.0.2.210-192.0.2.220, 2001:db8::200], group: infra }
etcd:
  clientPort: 12379
  peerPort: 12380
  dataDir: /srv/etcd
  extraPaths: [/srv/more]
  quota: 4Gi
  heartbeatMs: 200
  electionMs: 2000
  cpu: 1.5
  memory: 2Gi
  log: { file: /var/log/etcd/etcd.log, maxSize: 10Mi, keep: 3, keepDays: 7 }
  extraNames: [etcd.example.com]
  frontend: true
apiServer:
  admission: { enable: [AlwaysPullImages], disable: [DefaultStorageClass] }
  allowPrivileged: false
  podSecurity: { enforce: baseline, audit: restricted, warn: restricted, exempt: [storage] }
  audit: { enabled: true, compress: false, policy: ./policy.yaml, file: /var/log/audit/api.log, maxSize: 10Mi, keep: 3, keepDays: 7 }
  oidc:
    groupsPrefix: "team:"
    issuerUrl: https://id.example.com/realm
    clientId: kubernetes
    ca: ./ca.crt
    usernameClaim: email
    groupsClaim: groups
    prefix: sso
  files: { webhook.yaml: ./policy.yaml }
  signRequests: false
healthCheck: { enabled: true, interval: 10s, timeout: 5s, retries: 2, startPeriod: 1m }
cloudProvider: { config: ./policy.yaml }
logLevel: 2
featureGates: { ImageVolume: true }
scheduler: { config: { profiles: [{ schedulerName: second }] } }
nodes:
  labels: { example.com/tier: a }
  staticLabels: { rack: r1 }
  taints: ["tier=infra:NoSchedule"]
  reserved:
    kube: { cpu: 500m, memory: 512Mi }
    system: { cpu: 1, memory: 1Gi }
  edits:
    - { key: providerID, value: metal, action: set, state: present }
    - { key: clusterDNS, value: 10.96.0.54, action: update, index: 0 }
    - { key: clusterDNS, value: 10.96.0.55, action: update, current: 10.96.0.54 }
  sysctls: { kernel.core_pattern: core }
  modules: [nvme_tcp]
  packages: [{ name: iscsi, apt: open-iscsi, dnf: iscsi-initiator-utils }]
  files:
    /etc/own.conf: { source: ./policy.yaml, mode: "640", secret: true, restart: [multipathd] }
  runtimes:
    kata: { binary: /usr/bin/kata, type: io.containerd.kata.v2, options: { ConfigPath: own } }
  containerd: { debug: { format: text } }
  staticPods: { agent: ./pod.yaml }
  hooks: { beforeDrain: [out], beforeReturn: [in], timeout: 1h }
  kubeletDir: /srv/kubelet
  containerdDir: /srv/images
  snapshotter: native
groups:
  infra:
    labels: { tier: infra }
firewall:
  driver: auto
  otherPorts: closed
  clusterSources: [192.0.2.0/24, 2001:db8::/64]
  allow:
    - { port: 9100/tcp, service: metrics, from: [198.51.100.0/24], roles: [worker], groups: [infra], when: true }
  deny:
    - { port: 8443, service: outsiders, from: [203.0.113.0/24] }
names:
  domain: example.com
  entries:
    - { ip: 192.0.2.5, names: [registry.example.com] }
proxy: { http: "http://ada:one@192.0.2.5:3128", https: "http://ada:two@192.0.2.5:3128", noProxy: [.example.com] }
registries:
  registry.example.com:
    mirrors: [https://cache.example.com/v2/hub]
    ca: ./ca.crt
    insecure: true
    username: puller
    password: sesame
    replaceCredentials: false
trustedCas: [./ca.crt]
components:
  apiServer: { args: { extra: a } }
  etcd: { args: { extra: a } }
  controllerManager: { args: { extra: a } }
  scheduler: { args: { extra: a } }
  kubelet: { args: { extra: a } }
  kubeProxy: { args: { extra: a } }
  containerd: { args: { extra: a } }
upgrade: { maxUnavailable: 25%, via: [1.33.5], deleteEmptyDirData: true }
pki:
  certificateLifetime: 90d
  cluster: { cert: ./ca.crt, key: ./ca.key }
backup:
  enabled: true
  schedule: hourly
  keep: 3
  folder: /srv/backups
  recipients: [age1h04fmlcgwrvj8fnql6zm5vhfuzujpp8a0qsz99pc3h40plmglf8qzd45dy]
  s3:
    endpoint: https://s3.example.com/base
    bucket: backups
    prefix: prod
    region: eu-west-1
    accessKeyId: id
    secretAccessKey: sesame
alerts: { webhook: https://hooks.example.com/a, format: text }
serve:
  keystone: { url: https://keystone.example.com/v3, role: admin, projectId: p1, ca: ./ca.crt }
timeouts: { connect: 5s, request: 20s, wait: 10m }
openstack:
  cloud: mine
  stack: machines
  ca: ./ca.crt
  image: debian
  flavor: small
  keyName: ops
  zones: [north]
  floatingIps: true
  configDrive: true
  externalNetwork: public
  network: private
  subnet: inner
  securityGroup: nodes
  apiBalancer: { pool: api-pool }
  etcdBalancer: { pool: etcd-pool }
  bootTimeout: 10m
  pools:
    own:
      count: 0
      roles: [worker]
      without: [2]
      group: infra
      image: ubuntu
      flavor: large
      keyName: dev
      zones: [south]
      floatingIps: false
      configDrive: false
      affinity: anti-affinity
      extraSecurityGroups: [metrics]
      imagesVolume: { size: 50, type: slow }
    plain: { count: 0, roles: [control-plane, etcd], serverGroup: spread, etcdVolume: { size: 10, type: fast } }
storage:
  volumes: { files: { type: nfs, size: 1073741824, claim: app/files, rootSquash: false } }
  local: { default: true }
hosts:
  - name: cp1
    ip: 192.0.2.11
    secondaryIp: 2001:db8::11
    externalIp: 203.0.113.11
    domain: dc1.example.com
    roles: [control-plane, etcd, worker, lb, nfs]
    ssh: { address: cp1.example.com }
    join: ssh
    kubectl: true
    remove: false
    group: infra
    zone: a
    region: eu
    joinAddresses: [192.0.2.100]
    disks: { etcd: /dev/vdb, images: /dev/vdc, storage: /dev/vdd }
