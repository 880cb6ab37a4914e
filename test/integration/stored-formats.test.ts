import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, test, vi } from 'vitest';
import { findLab, labId } from '../../src/lab/layout.ts';
import { startSavedLab } from '../../src/lab/saved.ts';
import { sha256Of } from '../../src/system/digest.ts';
import { hostOf, siteOf } from '../model/sites.ts';
import { folderHost } from '../support/folder-host.ts';
import { samplesOf } from '../unit/formats/samples.ts';

// The samples of `unit/formats` that only a host's scripts or the lab can read.
const { pathOf, jsonOf } = samplesOf('0.3.0');
const temporaryFolder = () => mkdtempSync(join(inject('scratch'), 'formats-'));

// A lab's folder moves to the scratch folder, and nothing boots.
const labs = vi.hoisted(() => ({
  root: '',
  moved: (path: string) => path.replace('/var/lib/garboard-lab', labs.root),
}));
vi.mock(import('../../src/system/files.ts'), async (original) => {
  const files = await original();
  return {
    ...files,
    readIfPresent: (path) => files.readIfPresent(labs.moved(path)),
    writeAtomically: (path, ...rest) => files.writeAtomically(labs.moved(path), ...rest),
  };
});
vi.mock(import('../../src/lab/layout.ts'), async (original) => {
  const layout = await original();
  return {
    ...layout,
    get LABS_ROOT() {
      return labs.root;
    },
    dataDirectory: (id) => labs.moved(layout.dataDirectory(id)),
  };
});
vi.mock('../../src/lab/lab.ts', () => ({ LAB_PROGRAMS: {}, labDown() {}, startHosts() {} }));
vi.mock('../../src/lab/network.ts', () => ({ isSubnetFree: () => true }));
vi.mock(import('../../src/lab/access-files.ts'), async (original) => ({
  ...(await original()),
  ensureSshAccess: async () => {},
}));

// Its scripts wrote this during an adoption: the API server has made way, and the kubelet was changed after it was healthy.
describe('a host of 0.3.0', () => {
  const [UNIT, CONFIG] = ['/etc/systemd/system/kubelet.service', '/etc/kubernetes/kubelet-config.yaml'];

  function unpacked() {
    const root = temporaryFolder();
    execFileSync('tar', ['-xzpf', pathOf('host.tar.gz'), '-C', root]);
    const host = folderHost(root, siteOf([hostOf('cp1', 'cew')]));
    return { host, textAt: (path: string) => readFileSync(root + path, 'utf8') };
  }

  test('has its list of files, units, settings, staged snapshot and notes of the adoption read', async () => {
    const { state } = await unpacked().host.inspect();
    const [binary, condition] = ['/opt/garboard/kubernetes/1.34.3/kubelet', 'intact'];
    const recipe = expect.stringMatching(/./);
    expect(state.files).toEqual({
      [UNIT]: { condition, recipe, text: '# Written by garboard.\n' },
      [CONFIG]: { condition, recipe, text: 'maxPods: 60\n' },
      [binary]: { condition, recipe },
      '/usr/local/bin/kubelet': { condition, recipe, text: binary },
      '/etc/kubernetes/pki/kubelet.pem': { condition, recipe, expires: Date.parse('2030-04-01') },
      '/etc/own.conf': { condition, recipe, text: 'setting = 1\n' },
    });
    expect(state).toMatchObject({
      units: { kubelet: { enabled: true, startedWith: 'later-inputs', healthyWith: 'healthy-inputs' } },
      settings: {
        files: { '/etc/own.conf': { recipe: state.files['/etc/own.conf'].recipe, restart: ['multipathd'] } },
        sysctls: { 'net.ipv4.ip_default_ttl': '99' },
        programs: ['/usr/local/bin/kubelet'],
      },
      // Each script gets a new network namespace.
      settingsDrift: ['net.ipv4.ip_default_ttl is 64'],
      staged: { source: sha256Of('a snapshot'), revision: 0 },
      predecessors: {
        isNoted: true,
        units: {
          etcd: { form: 'static-pod', inPlace: true },
          'kube-apiserver': { form: 'static-pod', inPlace: false },
          kubelet: { form: 'unit', inPlace: false },
        },
      },
    });
  });

  test("is rolled back from a unit's copy", async () => {
    const { host, textAt } = unpacked();
    await host.rollBack('kubelet');
    expect(textAt(CONFIG)).toBe('maxPods: 50\n');
    expect((await host.inspect()).state).toMatchObject({
      files: { [CONFIG]: { condition: 'intact' } },
      units: { kubelet: { startedWith: 'healthy-inputs' } },
    });
  });

  test('gets back all that garboard replaced', async () => {
    const { host, textAt } = unpacked();
    await host.restorePredecessor('kube-apiserver', []);
    await host.restorePredecessor('kubelet', [UNIT, CONFIG]);
    await host.prune([], ['/etc/own.conf']);
    expect(
      ['/etc/kubernetes/manifests/kube-apiserver.yaml', UNIT, `${UNIT}.d/10-kubeadm.conf`, '/etc/own.conf'].map(textAt),
    ).toEqual([
      "# kubeadm's\nimage: kube-apiserver\n",
      "# kubeadm's\n",
      'ExecStart=/usr/bin/kubelet\n',
      'setting = 0\n',
    ]);
  });
});

describe('a lab of 0.3.0', () => {
  test('is found by its folder, and read whole', async () => {
    const lab = jsonOf('lab.json');
    labs.root = temporaryFolder();
    mkdirSync(join(labs.root, lab.id));
    copyFileSync(pathOf('lab.json'), join(labs.root, lab.id, 'lab.json'));
    expect(await findLab('/home/ada/lab')).toEqual(lab);
  });

  test('that was saved becomes a new one, with its disks and files', async () => {
    const [saved, directory] = [temporaryFolder(), temporaryFolder()];
    labs.root = temporaryFolder();
    cpSync(pathOf('saved-lab'), saved, { recursive: true });
    // The systems that it is built on must exist.
    const text = readFileSync(join(saved, 'saved.json'), 'utf8').replaceAll('/home/ada/.cache/garboard/lab', saved);
    writeFileSync(join(saved, 'saved.json'), text);
    for (const system of ['trixie', 'bookworm']) mkdirSync(join(saved, system));

    const id = labId(directory);
    expect(await startSavedLab(directory, saved, () => {})).toEqual({ ...JSON.parse(text), id, directory });
    expect(readFileSync(join(labs.root, id, 'hosts/w1/upper/etc/hostname'), 'utf8')).toBe('w1\n');
    expect(readFileSync(join(directory, 'site.yaml'), 'utf8')).toContain('name: lab');
  });
});
