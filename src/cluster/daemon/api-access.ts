/** How one controller of the daemon reaches the API. The last three are paths. */
export interface ApiAccess {
  /** URLs, which are tried in turn. */
  servers: string[];
  ca: string;
  cert: string;
  key: string;
}
