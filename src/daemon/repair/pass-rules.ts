import { PASS_MARK } from '../../cluster/daemon/network-daemon.ts';

// A drop in any table wins. So where another firewall drops by default, it gets one rule that accepts what the guard has marked.
// That rule comes last, so that the administrator's own rules still decide first. A jump to a chain that only logs and drops counts as a drop.

const COMMENT = 'garboard-pass';
const MARK = `0x${PASS_MARK.toString(16)}`;
const IPTABLES_RULE = `-m mark --mark ${MARK}/${MARK} -m comment --comment ${COMMENT} -j ACCEPT`;
/** Targets that end the chain, and ufw's chains that log and reject what is left. */
const CATCH_ALL = /^(DROP|REJECT)$|^ufw6?-after-logging-/;
const TARGET_OF_ALL = /^-A \S+ (?:-m comment --comment (?:"[^"]*"|\S+) )?-[jg] (\S+)/;

const doesMoreThanLog = (rule: string): boolean => !/ -j (NF)?LOG( |$)/.test(rule);

/** Lines for `iptables-restore --noflush`, from what `iptables -S` printed. None if all is in place. */
export function iptablesChanges(listing: string): string[] {
  const lines = listing.split('\n');
  const rulesOf = (chain: string): string[] => lines.filter((line) => line.startsWith(`-A ${chain} `));
  function isCatchAll(rule = ''): boolean {
    const target = TARGET_OF_ALL.exec(rule)?.[1];
    return target !== undefined && (CATCH_ALL.test(target) || isCatchAll(rulesOf(target).find(doesMoreThanLog)));
  }
  return ['INPUT', 'FORWARD'].flatMap((chain) => {
    const rules = rulesOf(chain);
    const own = `-A ${chain} ${IPTABLES_RULE}`;
    const others = rules.filter((rule) => rule !== own);
    const catchAll = others.findIndex((rule) => isCatchAll(rule));
    const place = catchAll < 0 ? others.length : catchAll;
    if (rules[place] === own && rules.length === others.length + 1) return [];
    return [
      ...rules.filter((rule) => rule === own).map(() => `-D ${chain} ${IPTABLES_RULE}`),
      `-I ${chain} ${place + 1} ${IPTABLES_RULE}`,
    ];
  });
}

/** Of the lines of `nft list tables`: those that may be a firewall which knows nothing of the cluster, and is not iptables'. */
export const foreignTables = (listing: string): string[][] =>
  [...listing.matchAll(/^table (inet|ip6?) (\S+)$/gm)]
    .map(([, family = '', name = '']) => [family, name])
    .filter(([family, name = '']) =>
      family !== 'inet' && /^(nat|mangle|raw|security)$/.test(name)
        ? false
        : !/^(garboard|kube-proxy|firewalld|flannel)/.test(name),
    );

interface Placed {
  family: string;
  table: string;
}

type Statement = Partial<Record<'jump' | 'goto', { target: string }>>;

export interface NftItem {
  chain?: Placed & { name: string; hook?: string; policy?: string };
  rule?: Placed & { chain: string; handle: number; comment?: string; expr: Statement[] };
}

/** Commands for `nft --json`, from its listing of one table. `refused` has the families whose table `filter` iptables calls incompatible. */
export function nftablesChanges(items: NftItem[], refused: string[]): object[] {
  return items.flatMap(({ chain }) => {
    if (!chain || !['input', 'forward'].includes(chain.hook ?? '')) return [];
    const { family, table, name, policy } = chain;
    // iptables names its chains in capitals, and may be unable to read a rule that nft has added.
    if (family !== 'inet' && table === 'filter' && name === name.toUpperCase() && !refused.includes(family)) return [];
    const rules = rulesIn(items, name);
    const catchAll = rules.find(({ expr }) => dropsAll(expr, items));
    if ((policy !== 'drop' && !catchAll) || rules.some(({ comment }) => comment === COMMENT)) return [];
    const marked = { match: { op: '==', left: { '&': [{ meta: { key: 'mark' } }, PASS_MARK] }, right: PASS_MARK } };
    const rule = { family, table, chain: name, comment: COMMENT, expr: [marked, { accept: null }] };
    return catchAll ? { insert: { rule: { ...rule, handle: catchAll.handle } } } : { add: { rule } };
  });
}

const rulesIn = (items: NftItem[], chain: string): NonNullable<NftItem['rule']>[] =>
  items.flatMap(({ rule }) => (rule?.chain === chain ? rule : []));

const without = (kinds: string[], statements: Statement[]): Statement[] =>
  statements.filter((statement) => !Object.keys(statement).some((kind) => kinds.includes(kind)));

/** The kernel refuses a loop of jumps, so this ends. */
function dropsAll(statements: Statement[], items: NftItem[]): boolean {
  const [only, ...others] = without(['counter', 'log'], statements);
  if (!only || others.length > 0) return false;
  const target = (only.jump ?? only.goto)?.target;
  if (target === undefined) return Object.keys(only).some((kind) => kind === 'drop' || kind === 'reject');
  const first = rulesIn(items, target).find(({ expr }) => without(['counter', 'log', 'limit'], expr).length > 0);
  return first !== undefined && dropsAll(first.expr, items);
}
