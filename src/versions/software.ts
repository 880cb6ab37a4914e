export const SOFTWARE = ['kubernetes', 'etcd', 'containerd', 'runc', 'cni', 'coredns', 'pause', 'busybox'] as const;
export type Software = (typeof SOFTWARE)[number];

/** Without a leading v. */
export type Versions = Record<Software, string>;

export const ARCHITECTURES = ['amd64', 'arm64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

export const SOURCES = ['upstream', 'packages'] as const;
export type SourceName = (typeof SOURCES)[number];

/** A bundle only carries what one of the others supplied. */
export const SITE_SOURCES = [...SOURCES, 'bundle'] as const;
export type SiteSourceName = (typeof SITE_SOURCES)[number];

/** For each component, the version that a bundle was made for, and then the others in it, newest first. */
export type HeldVersions = Record<Software, string[]>;

export interface BundledVersions {
  /** What the bundle was made from. */
  source: SourceName;
  versions: HeldVersions;
  /** Of the garboard that made it. */
  release?: string;
  /** The systems whose OS packages it has. */
  systems?: string[];
  /** The add-ons' images that it has. */
  images?: string[];
  /** The version of the Node.js that it has for the hosts. */
  nodejs?: string;
}

export const IMAGE_FILE = 'image.tar';

/** The files that every source supplies for each component. */
export const SOFTWARE_FILES = {
  kubernetes: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy', 'kubectl'],
  etcd: ['etcd', 'etcdctl', 'etcdutl'],
  containerd: ['containerd', 'containerd-shim-runc-v2', 'ctr'],
  runc: ['runc'],
  cni: ['bridge', 'host-local', 'loopback', 'portmap'],
  coredns: [IMAGE_FILE],
  pause: [IMAGE_FILE],
  busybox: [IMAGE_FILE],
} as const satisfies Record<Software, readonly string[]>;

export type ImageSoftware = 'coredns' | 'pause' | 'busybox';

/** One file that a host needs. */
export interface ArtifactRef {
  component: Software;
  version: string;
  arch: Architecture;
  file: string;
}

/** A file of this garboard, the Node.js that runs those, crictl, or an add-on's image, which only a bundle has. */
export interface OwnRef extends Omit<ArtifactRef, 'component'> {
  component: 'garboard' | 'nodejs' | 'crictl' | 'image';
}

/** A file that no cluster has a version of. `arch` is a platform for Helm, and the place that it is from for a chart. */
export interface ExtraRef extends Omit<ArtifactRef, 'component' | 'arch'> {
  component: 'helm' | 'kubeadm' | 'chart' | OwnRef['component'];
  arch: string;
}

/** What runs garboard's own programs on hosts. A release of garboard pins it, so no record has it. */
export const NODEJS_VERSION = '24.16.0';
export const NODE_PLATFORMS: Record<Architecture, string> = { amd64: 'linux-x64', arm64: 'linux-arm64' };
export const nodeRef = (version: string, arch: Architecture): OwnRef => ({
  component: 'nodejs',
  version,
  arch,
  file: 'node',
});

export const OWN_FILES = { daemon: 'daemon.mjs', serve: 'serve.mjs' } as const;
export const osPackagesFile = (system: string): string => `os-packages-${system}`;

/** Images are loaded, never pulled, so they bear the same name whichever source made them. */
export function imageName(component: ImageSoftware, version: string): string {
  return `localhost/garboard/${component}:${version}`;
}
