import type { Job } from './read/job.ts';
import type { HostPlan } from './write/hosts.ts';

/** A format puts the cluster's settings in the job's draft, and returns the hosts, unless pools stand for them. */
export type Format = (job: Job) => Promise<HostPlan[] | undefined>;

/** Each loads when it is used, so that `--help` can list them at no cost. */
export const FORMATS = {
  openshift: async (job) => (await import('./formats/openshift.ts')).fromOpenShift(job),
  kolla: async (job) => (await import('./formats/kolla.ts')).fromKolla(job),
  promenade: async (job) => (await import('./formats/promenade.ts')).fromPromenade(job),
  magnum: async (job) => (await import('./formats/magnum.ts')).fromMagnum(job),
  kubespray: async (job) => (await import('./formats/kubespray.ts')).fromKubespray(job),
  kubeadm: async (job) => (await import('./formats/kubeadm.ts')).fromKubeadm(job),
  k0sctl: async (job) => (await import('./formats/k0sctl.ts')).fromK0sctl(job),
  rke: async (job) => (await import('./formats/rke.ts')).fromRke(job),
} satisfies Record<string, Format>;

export type ImportFormat = keyof typeof FORMATS;

export const IMPORT_FORMATS = Object.keys(FORMATS) as ImportFormat[];
