import { quote } from 'shlex';
import { expect, test } from 'vitest';
import deviceCgroups from '../../src/components/containerd/device-cgroups.sh?raw';
import { callOn } from '../../src/lab/kubeadm-hosts.ts';
import { hostNamed, openLab } from '../../src/lab/layout.ts';
import {
  encryptionConfiguration,
  etcdCertificates,
  etcdUnit,
  expectRoundTrip,
  externalEtcd,
  makeWithKubeadm,
  readCluster,
} from '../lab/kubeadm/cluster.ts';
import { useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';

// A copy of the folders, units and local proxy that Kubespray leaves. Kubespray itself needs the internet.

const lab = useLab('--control-planes', '1', '--workers', '1');
const [SSL, ETCD_SSL] = ['/etc/kubernetes/ssl', '/etc/ssl/etcd/ssl'];

const LOCAL_PROXY = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'haproxy', namespace: 'kube-system' },
  spec: {
    hostNetwork: true,
    containers: [
      {
        name: 'haproxy',
        image: 'localhost/garboard/haproxy:1',
        imagePullPolicy: 'Never',
        command: ['haproxy', '-n', '500', '-f', '/config/haproxy.cfg'],
        volumeMounts: [{ name: 'config', mountPath: '/config' }],
      },
    ],
    volumes: [{ name: 'config', hostPath: { path: '/etc/local-proxy' } }],
  },
};

// It moves before any pod runs, since containerd drops the pods of a shim that has moved.
const SHIM = 'mv /usr/bin/containerd-shim-runc-v2 /usr/local/bin/';

const unitsOf = (name: string, ip: string) => `systemctl disable --quiet kubelet containerd
mv /usr/bin/{kubelet,containerd,ctr,kubectl} /usr/local/bin/
rm -r /usr/lib/systemd/system/kubelet.service*
sed s,/usr/bin,/usr/local/bin, /usr/lib/systemd/system/containerd.service > /etc/systemd/system/containerd.service
rm /usr/lib/systemd/system/containerd.service
mv /var/lib/kubelet/config.yaml /etc/kubernetes/kubelet-config.yaml
printf '%s\\n' 'maxPods: 77' 'volumePluginDir: /usr/libexec/kubernetes/kubelet-plugins/volume/exec' >> /etc/kubernetes/kubelet-config.yaml
echo 'KUBELET_ARGS=--v=2 --node-ip=${ip} --hostname-override=${name} --config=/etc/kubernetes/kubelet-config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf' > /etc/kubernetes/kubelet.env
printf '%s\\n' [Service] EnvironmentFile=-/etc/kubernetes/kubelet.env 'ExecStart=/usr/local/bin/kubelet $KUBELET_ARGS' Restart=always [Install] WantedBy=multi-user.target > /etc/systemd/system/kubelet.service
sed -i 's,server: .*,server: https://127.0.0.1:6443,' /etc/kubernetes/kubelet.conf
mkdir -p /etc/containerd/certs.d/docker.io
echo 'server = "https://mirror.example.com"' > /etc/containerd/certs.d/docker.io/hosts.toml
printf '%s\\n' 'max_container_log_line_size = 32768' 'registry.config_path = "/etc/containerd/certs.d"' >> /etc/containerd/config.toml
systemctl daemon-reload
systemctl enable --quiet kubelet containerd
[ -e /sys/fs/cgroup/cgroup.controllers ] || bash -c ${quote(deviceCgroups)}
systemctl restart containerd kubelet`;

test("the hosts have Kubespray's layout, which adopt reads", async () => {
  const { cp1, w1 } = lab.ips;
  await makeWithKubeadm(lab, {
    settings: {
      certificatesDir: SSL,
      etcd: externalEtcd(ETCD_SSL, cp1),
      apiServer: {
        certSANs: ['localhost', '127.0.0.1'],
        extraArgs: [{ name: 'encryption-provider-config', value: `${SSL}/secrets_encryption.yaml` }],
      },
    },
    async beforeInit() {
      for (const host of ['cp1', 'w1']) await lab.ssh(host, `${SHIM}; mkdir ${SSL}; ln -s ${SSL} /etc/kubernetes/pki`);
      await lab.ssh(
        'cp1',
        `mv /usr/bin/etcd{,ctl} /usr/local/bin/; echo '${encryptionConfiguration('secretbox')}' > ${SSL}/secrets_encryption.yaml`,
      );
      await lab.ssh(
        'cp1',
        `${await etcdCertificates(ETCD_SSL, cp1)}\n${etcdUnit(ETCD_SSL, cp1, '/usr/local/bin/etcd', 'root')}`,
      );
    },
  });
  const hosts = await openLab(lab.directory);
  await callOn(hosts, hostNamed(hosts, 'w1'), ['load_programs', 'haproxy:1', '/usr/sbin/haproxy']);
  await lab.ssh(
    'w1',
    `mkdir /etc/local-proxy
    printf '%s\\n' 'listen api' 'bind 127.0.0.1:6443' 'timeout connect 1s' 'timeout client 1h' 'timeout server 1h' 'server cp1 ${cp1}:6443' > /etc/local-proxy/haproxy.cfg
    echo '${JSON.stringify(LOCAL_PROXY)}' > /etc/kubernetes/manifests/haproxy.yml`,
  );
  await eventually(() => lab.ssh('w1', 'curl -ksf https://127.0.0.1:6443/readyz'), 60);
  for (const [name, ip] of Object.entries({ cp1, w1 })) await lab.ssh(name, unitsOf(name, ip));

  const { site, report } = await eventually(() => readCluster(lab), 60);
  expect(site.nodes.edits).toContainEqual({ key: 'maxPods', value: 77 });
  expect(site.nodes.containerd.plugins['io.containerd.grpc.v1.cri']).toEqual({ max_container_log_line_size: 32768 });
  expect(site.hosts[1].edits).toEqual([{ key: 'staticPodPath', value: '/etc/kubernetes/manifests' }]);
  expect(report).toContain('haproxy.yml');
});

test('it is adopted, handed back, adopted again and finished, and the local proxy and the mirror stay', async () => {
  const proxy = () => lab.ssh('w1', 'pgrep -f /config/haproxy.cfg');
  const before = await proxy();
  await expectRoundTrip(lab, ['cp1', 'w1']);
  expect(await proxy()).toBe(before);
  expect(await lab.kubectl('cp1', 'get node w1 -o jsonpath={.status.capacity.pods}')).toBe('77');
  expect(await lab.ssh('w1', 'grep config_path /etc/containerd/config.toml; cat /etc/containerd/certs.d/*/*')).toMatch(
    /certs\.d.*mirror\.example/s,
  );
});
