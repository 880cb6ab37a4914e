import { type Disk, disksOf } from '../cluster/disks.ts';
import type { Observed } from '../cluster/observed.ts';
import type { RecordedHost } from '../cluster/record.ts';
import { JOIN_SERVICE_UNIT } from '../components/index.ts';
import type { HostTarget } from '../host/host.ts';
import { isControlPlane, joinsByScript } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';

/** The way to each host: those of the site file, and those that observations have turned up. */
export class Targets {
  readonly #site: Site;
  readonly #latest: () => Observed | undefined;
  readonly #listed: Map<string, SiteHost>;
  readonly #known = new Map<string, HostTarget>();
  readonly #places: Set<string>;

  constructor(site: Site, latest: () => Observed | undefined) {
    this.#site = site;
    this.#latest = latest;
    this.#listed = new Map(site.hosts.map((host) => [host.name, host]));
    const targets = site.hosts.map((host) => this.add(host, disksOf(site, host)));
    this.#places = new Set(targets.filter(({ via }) => !via).map(placeOf));
  }

  get(name: string): HostTarget {
    const target = this.#known.get(name);
    if (!target) throw new Error(`no host ${name} was observed`);
    return target;
  }

  add(host: SiteHost | RecordedHost, disks: Disk[]): HostTarget {
    const target = this.#targetOf(host, disks);
    this.#known.set(host.name, target);
    return target;
  }

  /** Recorded addresses that the site file no longer has: of hosts that left it, and of hosts that moved. */
  unlisted(recorded: RecordedHost[]): { departed: HostTarget[]; moved: HostTarget[] } {
    const listed = this.#listed;
    const targets = recorded
      .filter((host) => listed.get(host.name)?.ip !== host.ip)
      .map((host) => this.#targetOf(host))
      .filter((target) => !this.#places.has(placeOf(target)));
    const departed = targets.filter(({ name }) => !listed.has(name));
    for (const target of departed) this.#known.set(target.name, target);
    return { departed, moved: targets.filter(({ name }) => listed.has(name)) };
  }

  #targetOf(host: SiteHost | RecordedHost, disks?: Disk[]): HostTarget {
    const { name, ip, externalIp, ssh } = host;
    const own = Object.fromEntries(Object.entries(ssh).filter(([, value]) => value !== undefined));
    return {
      name,
      ip,
      apiPort: this.#site.api.port,
      ssh: { address: externalIp ?? ip, ...this.#site.ssh, ...own },
      disks,
      via: joinsByScript(host) ? () => this.#relays() : undefined,
    };
  }

  /** Those that stay come first, or a command could pass through a host while that is being cleaned. */
  #relays(): HostTarget[] {
    const stays = (name: string): boolean => isControlPlane(this.#listed.get(name) ?? { roles: [] });
    return Object.entries(this.#latest()?.hosts ?? {})
      .filter(([name, { units }]) => stays(name) || units[JOIN_SERVICE_UNIT]?.active)
      .sort(([a], [b]) => Number(stays(b)) - Number(stays(a)))
      .map(([name]) => this.get(name));
  }
}

const placeOf = ({ ssh }: HostTarget): string => `${ssh.address} ${ssh.port}`;
