import { type Document, isSeq, parse, parseDocument } from 'yaml';
import * as z from 'zod';
import { GarboardError } from '../../errors/error.ts';
import { valueOfDocument } from '../../util/yaml.ts';
import { NOT_UTF8 } from '../../yaml/read-text.ts';

const MARK = 'garboard';

const listOf = <Entry>(entry: z.ZodType<Entry>): z.ZodType<Entry[]> =>
  z
    .array(entry)
    .nullish()
    .transform((list) => list ?? []);
const named = z.looseObject({ name: z.coerce.string() });

const kubeconfigSchema = z.looseObject({
  kind: z.literal('Config').optional(),
  clusters: listOf(
    named.extend({
      cluster: z
        .looseObject({
          'certificate-authority-data': z.string().optional(),
          extensions: listOf(named.extend({ extension: z.unknown() })),
        })
        .nullish(),
    }),
  ),
  users: listOf(named),
  contexts: listOf(
    named.extend({ context: z.looseObject({ cluster: z.coerce.string(), user: z.coerce.string() }).nullish() }),
  ),
  'current-context': z.string().nullish(),
});
type Kubeconfig = z.infer<typeof kubeconfigSchema>;

export interface Merged {
  text: string;
  /** The one to use first. */
  context: string;
  isCurrent: boolean;
}

/**
 * Adds the entries of `own` to a kubeconfig's text, or replaces those that this cluster has there. All else stays,
 * with its comments, and so does the current context.
 */
export function mergeKubeconfig(path: string, text: string, own: string, uid: string): Merged {
  const refuse = (why: string, fix: string): GarboardError =>
    new GarboardError('cannot-merge', `${path} was left as it is: ${why}`, { fix });
  // kubectl reads YAML 1.1, where a bare `no` is not text.
  const document = parseDocument(text.trim() === '' ? 'apiVersion: v1\nkind: Config\n' : text, { version: '1.1' });
  const [error] = document.errors;
  const { data: present } = kubeconfigSchema.safeParse(NOT_UTF8.test(text) ? undefined : valueOfDocument(document));
  if (!present || !['kind', 'clusters'].some((key) => document.has(key)))
    throw refuse(
      error?.linePos ? `it is not valid YAML at line ${error.linePos[0].line}` : 'it is not a kubeconfig in UTF-8',
      'Repair it, or name another file after --merge.',
    );

  const added = entriesOf(kubeconfigSchema.parse(parse(own, { version: '1.1' })), uid);
  const taken = takenName(present, added, uid);
  if (taken)
    throw refuse(
      `its ${taken.kind} ${taken.name} belongs to another cluster`,
      `If that is gone, remove it with kubectl config delete-${taken.kind} ${taken.name}. Otherwise name another file after --merge.`,
    );
  for (const key of ['clusters', 'users', 'contexts'] as const) put(document, key, present[key], added[key]);
  const context = added.contexts[0]?.name ?? '';
  if (!present['current-context']) document.set('current-context', context);
  return {
    text: document.toString({ lineWidth: 0, indentSeq: false }),
    context,
    isCurrent: document.get('current-context') === context,
  };
}

/** Each user gets contexts of their own, and the UID tells the cluster again after its CA has been replaced. */
function entriesOf({ clusters, contexts, ...rest }: Kubeconfig, uid: string): Kubeconfig {
  const extensions = [{ name: MARK, extension: { uid } }];
  return {
    ...rest,
    clusters: clusters.map(({ name, cluster }) => ({ name, cluster: { ...cluster, extensions } })),
    contexts: contexts.map(({ name, context }) => ({ name: `${context?.user}@${name}`, context })),
  };
}

function takenName(present: Kubeconfig, added: Kubeconfig, uid: string): { kind: string; name: string } | undefined {
  const ca = added.clusters[0]?.cluster?.['certificate-authority-data'];
  const isOurs = (name: string | undefined): boolean =>
    present.clusters.every(
      ({ name: each, cluster }) =>
        each !== name ||
        cluster?.['certificate-authority-data'] === ca ||
        cluster?.extensions.some((mark) => mark.name === MARK && JSON.stringify(mark.extension).includes(uid)),
    );
  // With several files in KUBECONFIG, a context may name a cluster of another.
  const known = [...present.clusters, ...added.clusters].map(({ name }) => name);
  const foreign = present.contexts.filter(
    ({ context }) => !context || !known.includes(context.cluster) || !isOurs(context.cluster),
  );
  const isUsedBy = (user: string, contexts: Kubeconfig['contexts']): boolean =>
    contexts.some(({ context }) => context?.user === user);
  // A user that no context here names may be another file's.
  const isForeignUser = (name: string): boolean =>
    isUsedBy(name, foreign) || (present.users.some((each) => each.name === name) && !isUsedBy(name, present.contexts));
  const conflicts = {
    cluster: added.clusters.find(({ name }) => !isOurs(name)),
    context: added.contexts.find(({ name }) => foreign.some((each) => each.name === name)),
    user: added.users.find(({ name }) => isForeignUser(name)),
  };
  return Object.entries(conflicts).flatMap(([kind, entry]) => (entry ? { kind, name: entry.name } : []))[0];
}

function put(document: Document, key: string, present: { name: string }[], added: Kubeconfig['users']): void {
  if (present.length === 0) document.set(key, document.createNode([]));
  const list = document.get(key);
  if (!isSeq(list)) return;
  for (const entry of added) {
    const index = present.findIndex(({ name }) => name === entry.name);
    // A context that is there may have been given a namespace.
    if (key === 'contexts' && index >= 0) continue;
    list.set(index < 0 ? list.items.length : index, document.createNode(entry));
  }
}
