/** Kubernetes' own units, for which the planner has rules, and garboard's, which only `components/` names. */
export type UnitName =
  | 'etcd'
  | 'kube-apiserver'
  | 'kube-controller-manager'
  | 'kube-scheduler'
  | 'containerd'
  | 'kubelet'
  | 'kube-proxy'
  | `garboard-${string}`;
