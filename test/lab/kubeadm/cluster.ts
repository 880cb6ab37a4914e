import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { installWithKubeadm, type KubeadmOptions } from '../../../src/lab/kubeadm-cluster.ts';
import { openLab } from '../../../src/lab/layout.ts';
import { pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { apiClient } from '../api.ts';
import type { TestLab } from '../lab.ts';
import { eventually } from '../process.ts';

export const KUBERNETES = '1.34.3';

/** On blank hosts, for a layout that `lab up --cluster kubeadm` does not have. */
export const makeWithKubeadm = async (lab: TestLab, options: Pick<KubeadmOptions, 'settings' | 'beforeInit'>) =>
  installWithKubeadm(await openLab(lab.directory), { kubernetes: KUBERNETES, announce() {}, ...options });

export const runAdopt = (lab: TestLab) =>
  lab.withoutSite('adopt', 'cp1', '--ssh-config', join(lab.directory, 'ssh_config'));

/** Writes what `adopt` prints to the site file. */
export async function readCluster(lab: TestLab) {
  const { code, stdout, stderr, all } = await runAdopt(lab);
  expect(code, all).toBe(0);
  writeFileSync(lab.siteFile, stdout);
  return { site: parse(stdout), report: stderr };
}

export const adopt = (lab: TestLab) => lab.apply('--allow', 'adopt');
export const undo = (lab: TestLab) => lab.json(0, 'adopt', '--undo', '--yes');
export const finish = (lab: TestLab) => lab.json(0, 'adopt', '--finish', '--yes');

/** Every file that either installer writes on the hosts, with its mode and content, and the units that run. */
export const filesOn = (lab: TestLab, hosts: string[]) =>
  Promise.all(
    hosts.map((host) =>
      lab.ssh(
        host,
        `find /etc/{kubernetes,containerd,garboard,systemd/system,sysctl.d,ssl/etcd} /usr/local/bin /opt/{cni,garboard} /var/lib/kubelet/*.{yaml,env} \\
          \\( -type f -printf '%p %m %u ' -exec sha256sum {} \\; \\) -o \\( -type l -printf '%p %l\\n' \\) 2> /dev/null | sort
        apt-mark showhold
        systemctl list-units --plain --no-legend --state active 'kube*.service' etcd.service 'garboard*' | cut -d ' ' -f 1`,
      ),
    ),
  ).then((lists) => lists.flatMap((list, index) => list.split('\n').map((line) => `${hosts[index]} ${line}`)));

/** The containers of the pods outside kube-system, and of the pod network. */
export async function containersOf(lab: TestLab) {
  const { items } = JSON.parse(await lab.kubectl('cp1', 'get pods -A -o json'));
  return items
    .filter(({ metadata }) => metadata.namespace !== 'kube-system' || metadata.labels?.app === 'lab-network')
    .flatMap(({ metadata, status }) =>
      status.containerStatuses.map((each) => `${metadata.name} ${each.containerID} ${each.ready}`),
    );
}

/** Writes through one address with kubeadm's own admin.conf, and times the gaps between acknowledged writes. */
export async function startKubeadmClient(lab: TestLab, host: string) {
  const api = await apiClient(lab, await lab.ssh('cp1', 'cat /etc/kubernetes/admin.conf'));
  const acknowledged: string[] = [];
  const pending = new Set<Promise<unknown>>();
  let [stopped, last, longestGapMs] = [false, Date.now(), 0];
  const writing = (async () => {
    // A request that hangs does not hold up the next, as with many clients.
    for (let number = 0; !stopped; number++, await sleep(400)) {
      const write = api.write(host, `write-${number}`).then(
        (isTaken) => {
          if (!isTaken) return;
          acknowledged.push(`write-${number}`);
          [longestGapMs, last] = [Math.max(longestGapMs, Date.now() - last), Date.now()];
        },
        () => {},
      );
      pending.add(write);
      void write.finally(() => pending.delete(write));
    }
    await Promise.all(pending);
  })();
  return {
    /** Returns the longest gap since the last look. */
    async expectNothingLost() {
      const before = acknowledged.length;
      await eventually(async () => expect(acknowledged.length).toBeGreaterThan(before));
      const expected = [...acknowledged];
      const found = new Set(await eventually(() => api.written(host)));
      expect(expected.filter((name) => !found.has(name))).toEqual([]);
      const gapMs = longestGapMs;
      longestGapMs = 0;
      return gapMs;
    },
    async stop() {
      stopped = true;
      await writing;
    },
  };
}

/** How etcd stores a Secret of the namespace default: `k8s:enc:PROVIDER`, or `k8s` for a plain one. */
export const storedFormOf = (lab: TestLab, host: string, secret: string) =>
  lab.etcdctl(
    host,
    `get /registry/secrets/default/${secret} --print-value-only | head -c 30 | grep -aoE '^k8s(:enc:[a-z]+)?'`,
  );

/** Adopts the cluster, hands it back as it was, adopts it again and finishes, with a Secret and a pod that stay. */
export async function expectRoundTrip(lab: TestLab, hosts: string[]) {
  await lab.kubectl('cp1', 'create secret generic kept --from-literal word=well-kept');
  await lab.kubectl(
    'cp1',
    `run bare --image localhost/garboard/busybox:1.37.0 --image-pull-policy Never --overrides '{"spec":{"tolerations":[{"operator":"Exists"}]}}' -- sleep 1d`,
  );
  await lab.kubectl('cp1', 'wait pod/bare --for condition=Ready --timeout 120s');
  const [files, containers] = [await filesOn(lab, hosts), await containersOf(lab)];
  async function expectSame() {
    expect(await lab.kubectl('cp1', 'get secret kept -o jsonpath={.data.word}')).toBe(btoa('well-kept'));
    await eventually(async () => expect(await containersOf(lab)).toEqual(containers), 30);
    await eventually(
      async () =>
        expect(await lab.kubectl('cp1', 'exec bare -- nslookup kubernetes.default.svc.cluster.local')).toContain(
          '10.96.0.1',
        ),
      60,
    );
  }
  for (const step of [adopt, undo, adopt, finish]) {
    await step(lab);
    if (step === undo) expect(await filesOn(lab, hosts)).toEqual(files);
    else await lab.expectConverged();
    await expectSame();
  }
}

export const encryptionConfiguration = (provider: string) =>
  JSON.stringify({
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [
      {
        resources: ['secrets'],
        providers: [
          { [provider]: { keys: [{ name: 'key1', secret: btoa('0123456789abcdef'.repeat(2)) }] } },
          { identity: {} },
        ],
      },
    ],
  });

/** A script that puts a CA and one pair for etcd in a folder of a host, under Kubespray's names. */
export async function etcdCertificates(folder: string, ip: string) {
  const keys = await pki.createKeys();
  const names = ['etcd.example.com', ip, '127.0.0.1'];
  const spec = { authority: 'etcd', commonName: 'etcd-member', usages: ['server', 'client'], names };
  const pairs = { ca: keys.authorities.etcd, member: await pki.issue(keys, spec, 365 * DAY_MS) };
  const writing = Object.entries(pairs).map(
    ([name, { cert, key }]) => `echo '${cert}' > ${folder}/${name}.pem; echo '${key}' > ${folder}/${name}-key.pem`,
  );
  return [`mkdir -p ${folder}`, ...writing].join('\n');
}

/** A member that takes its settings from variables, as Kubespray's and Debian's do. */
export const etcdUnit = (folder: string, ip: string, program: string, user: string) => `cat > /etc/etcd.env << END
ETCD_NAME=etcd1
ETCD_DATA_DIR=/var/lib/etcd
ETCD_ADVERTISE_CLIENT_URLS=https://${ip}:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://${ip}:2380
ETCD_INITIAL_CLUSTER=etcd1=https://${ip}:2380
ETCD_LISTEN_CLIENT_URLS=https://${ip}:2379,https://127.0.0.1:2379
ETCD_LISTEN_PEER_URLS=https://${ip}:2380
ETCD_ELECTION_TIMEOUT=5000
ETCD_HEARTBEAT_INTERVAL=250
ETCD_AUTO_COMPACTION_RETENTION=8
ETCD_PROXY=off
ETCD_OF_ANOTHER_RELEASE=True
${['', 'PEER_'].flatMap((side) => ['CLIENT_CERT_AUTH=true', `TRUSTED_CA_FILE=${folder}/ca.pem`, `CERT_FILE=${folder}/member.pem`, `KEY_FILE=${folder}/member-key.pem`].map((line) => `ETCD_${side}${line}`)).join('\n')}
END
printf '%s\\n' [Service] Type=notify User=${user} EnvironmentFile=/etc/etcd.env ExecStart=${program} Restart=always LimitNOFILE=40000 [Install] WantedBy=multi-user.target > /etc/systemd/system/etcd.service
install -d -m 700 -o ${user} /var/lib/etcd
chown ${user} ${folder}/member*
systemctl enable --quiet --now etcd`;

export const externalEtcd = (folder: string, ip: string) => ({
  external: {
    endpoints: [`https://${ip}:2379`],
    caFile: `${folder}/ca.pem`,
    certFile: `${folder}/member.pem`,
    keyFile: `${folder}/member-key.pem`,
  },
});
