/** A flag with this value makes any unit exit at its start. */
export const CRASH = 'crash-on-start';

/** What a program makes of its unit file. */
export interface UnitText {
  text: string;
  reads: string[];
  program?: string;
  /** The name of its etcd member or Node. */
  name?: string;
  binds?: string;
  etcdServers: string[];
  badFlag?: string;
  guardsEmptyFolder: boolean;
}

const known = new Map<string, UnitText>();

export function readUnit(text: string): UnitText {
  const unit = known.get(text) ?? {
    text,
    reads: text.match(/(\/etc\/(kubernetes|containerd)|\/usr\/local\/bin|\/opt\/garboard)\/\S+|\S+\.cfg/g) ?? [],
    program: /^ExecStart=(\S+)/m.exec(text)?.[1],
    name: /--(?:name|hostname-override)=(\S+)/.exec(text)?.[1],
    binds: /--(?:advertise-address=|node-ip=|listen-peer-urls=https:\/\/)([\d.]+)/.exec(text)?.[1],
    etcdServers: /--etcd-servers=(\S*)/.exec(text)?.[1].match(/\d+\.\d+\.\d+\.\d+/g) ?? [],
    badFlag: text.includes('ExecStart=')
      ? new RegExp(`--\\S+=${CRASH}`).exec(text)?.[0].replace(/^/, 'invalid argument ')
      : 'the unit has no ExecStart',
    guardsEmptyFolder: text.includes('ExecStartPre='),
  };
  known.set(text, unit);
  return unit;
}
