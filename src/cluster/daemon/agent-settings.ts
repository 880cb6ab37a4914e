/** What the daemon's job `agent` is told. The last three are paths. */
export interface AgentSettings {
  /** The join service on each control-plane host, as `host:port`. */
  services: string[];
  /** This host's address. The service takes its certificate from no other. */
  ip: string;
  ca: string;
  cert: string;
  key: string;
}
