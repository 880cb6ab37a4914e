export interface ChosenPorts {
  api: { port: number };
  etcd: { clientPort: number; peerPort: number };
}

export interface OwnPorts {
  etcdHealth: number;
  /** On core hosts, for the daemons of the cluster's other hosts. */
  renewal: number;
  /** On loopback: the upkeep daemon's health and its metrics. */
  upkeepMetrics: number;
  apiHealth: number;
}

/** A cluster may have had one of these for its API or etcd since before garboard needed it. Those cannot move, so this one does. */
export function ownPortsOf({ api, etcd }: ChosenPorts): OwnPorts {
  const taken = [api.port, etcd.clientPort, etcd.peerPort];
  const free = (port: number): number => (taken.includes(port) ? free(port + 100) : port);
  return { etcdHealth: free(7444), renewal: free(7451), upkeepMetrics: free(7452), apiHealth: free(7453) };
}
