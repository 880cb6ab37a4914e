/** What is known of the add-ons at one moment. It holds no secret. */
export interface AddonsState {
  /** Those that garboard has installed, by name. */
  installed: Record<string, InstalledAddon>;
  /** Those of the site file. Only `plan` and `apply` read this, since it may need the charts. */
  wanted?: Record<string, WantedAddon>;
}

export interface InstalledAddon {
  namespace: string;
  /** Such as `podinfo 6.7.1`. */
  chart: string;
  /** Helm's word for its last revision, such as `deployed` or `pending-upgrade`. */
  status: string;
  /** The length of its longest chain of needs. The deepest is removed first. */
  depth: number;
  drift: ObjectChange[];
  /** Why it is not ready. */
  unready?: string;
  /** Why it is not known whether it has drifted. */
  unknown?: string;
  /** What would stay if it were removed, such as `PersistentVolumeClaim web/data`. */
  kept?: string[];
  /** A preset's workload whose data is in its pod, and so would not stay. */
  podData?: string;
  /** The chart's own programs that its removal would run. */
  deleteHooks?: string[];
}

export interface WantedAddon {
  /** Its last revision is what the site file says. */
  isCurrent: boolean;
  changes: ObjectChange[];
  /** Why its chart could not be fetched or rendered. */
  error?: string;
  /** A Helm release that is not garboard's has its name. */
  isTaken?: boolean;
  /** Its chart was not fetched, so `changes` is empty. */
  isUnread?: boolean;
  /** Those in the chart's folder `crds` that differ, and that it did not install. */
  foreignCrds?: string[];
  /** A preset's workload whose pod the upgrade would replace, and whose data is in that pod. */
  podDataLost?: string;
}

export interface ObjectChange {
  /** Such as `Deployment web/podinfo`. */
  object: string;
  /** `edited` and `deleted` are drift. What is `kept` has left the chart, and stays since it holds data. */
  reason: 'new' | 'changed' | 'removed' | 'kept' | 'edited' | 'deleted';
  /** As YAML, with secrets masked. */
  before?: string;
  after?: string;
}

/** On the Secrets in which Helm keeps a release, and the first also on CoreDNS's objects. */
export const RECIPE_LABEL = 'garboard/recipe';
export const DEPTH_LABEL = 'garboard/depth';
export const HIDDEN_FILES_LABEL = 'garboard/hidden-files';

export const KEEP_ANNOTATION = 'helm.sh/resource-policy';
/** On what is in a chart's folder `crds`: the add-on that upgrades it. */
export const CRD_OWNER = 'garboard/addon';

/** Deleting one of these would delete data with it. */
export const KEPT_KINDS = ['CustomResourceDefinition', 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];
