import { criTablesOf } from '../../plan/adoption/obstacles.ts';
import { runningVersionsOf, versionsOf } from '../../plan/adoption/versions.ts';
import { compact } from '../../util/lists.ts';
import { minorOf, needsOf, SUPPORTED_MINORS, supports } from '../../versions/minors.ts';
import { PACKAGED_VERSIONS } from '../../versions/resolve.ts';
import { imageName } from '../../versions/software.ts';
import { compareVersions } from '../../versions/upgrade-path.ts';
import type { Draft } from '../write/draft.ts';
import type { FoundCluster } from './discover.ts';

/** The versions stay. Where hosts differ in a patch release, all get the newest. */
export function carryVersions(draft: Draft, { hosts }: FoundCluster): void {
  const installations = compact(hosts.map(({ reading }) => reading?.installation));
  const all = installations.map(({ programs }) => programs);
  const kubernetes = versionsOf(all, 'kube-apiserver').at(-1) ?? '';
  if (!SUPPORTED_MINORS.includes(minorOf(kubernetes))) return;
  const { etcd, containerd } = runningVersionsOf(all, kubernetes);
  const runcs = compact(installations.map(({ runc }) => runc)).sort(compareVersions);
  const pins: [string, string | undefined, string[]][] = [
    ['kubernetes', kubernetes, [...versionsOf(all, 'kube-apiserver'), ...versionsOf(all, 'kubelet')]],
    ['etcd', etcd, versionsOf(all, 'etcd')],
    ['containerd', containerd, versionsOf(all, 'containerd')],
    ['runc', runcs.findLast((version) => supports(needsOf(kubernetes), 'runc', version)), runcs],
  ];
  for (const [component, version, running] of pins) {
    const others = [...new Set(running)].filter((each) => each !== version);
    const why = others.length > 0 ? `hosts with ${others.join(', ')} get ${version}` : undefined;
    if (version) draft.set(['versions', component], version, { path: `the version of ${component}` }, why);
  }
  const images = all
    .flatMap(({ containerd: program }) => (program ? criTablesOf(program) : []))
    .map(([, table]) => table.sandbox_image);
  if (images.includes(imageName('pause', PACKAGED_VERSIONS.pause)))
    draft.set('artifacts.source', 'packages', { path: "the pause image, which is that source's" });
  else
    draft.report.add('changed', { path: 'the pause image' }, "new pods get garboard's, which it loads on every Node");
}
