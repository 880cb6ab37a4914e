import { quoted } from '../../util/words.ts';
import { badSource } from '../core/bad-source.ts';
import { dataAt, listOf } from '../core/data.ts';
import type { Budget } from '../core/limits.ts';
import { type Document, identity, titleOf } from './documents.ts';

export interface Lineage {
  /** The document that each starts from. A parent that was replaced is found in its replacement. */
  parents: Map<Document, Document>;
  /** By identity: those that are neither abstract nor replaced. */
  concrete: Map<string, Document>;
}

export const POLICY = 'deckhand/LayeringPolicy/v1';

const ONE_SITE = 'Pass the folders of one site: global, one type and one site.';
const lineOf = ({ place }: Document): string => `${place.file}:${place.line}`;

export function lineageOf(documents: Document[], budget: Budget): Lineage {
  const parents = findParents(documents, budget);
  const replacements = new Map<Document, Document>();
  for (const document of documents.filter(({ isReplacement }) => isReplacement)) {
    const parent = parents.get(document);
    const refuse = (why: string, fix: string): Error => badSource(document.place, `${titleOf(document)} ${why}`, fix);
    if (parent?.name !== document.name)
      throw refuse(
        'is a replacement, and has no parent of the same name',
        'Pass the folder that contains its parent too.',
      );
    if (parent.isReplacement)
      throw refuse(
        'replaces a document that is itself a replacement',
        'Deckhand allows only one replacement. Merge the two documents.',
      );
    const rival = replacements.get(parent);
    if (rival) throw refuse(`replaces the same document as ${lineOf(rival)}`, ONE_SITE);
    replacements.set(parent, document);
  }
  for (const [child, parent] of parents)
    if (!child.isReplacement) parents.set(child, replacements.get(parent) ?? parent);

  const known = new Map<string, Document>();
  for (const document of documents.filter((each) => !replacements.has(each))) {
    const key = identity(document.schema, document.name);
    const first = known.get(key);
    if (first && document.schema !== POLICY)
      throw badSource(
        document.place,
        `${titleOf(document)} is also defined at ${lineOf(first)}`,
        `${ONE_SITE} Or mark it as a replacement.`,
      );
    known.set(key, first ?? document);
  }
  return { parents, concrete: new Map([...known].filter(([, { isAbstract }]) => !isAbstract)) };
}

function findParents(documents: Document[], budget: Budget): Map<Document, Document> {
  const rankOf = ranking(documents);
  const labelled = new Map<string, Set<Document>>();
  for (const document of documents)
    for (const label of document.labels)
      labelled.set(label, (labelled.get(label) ?? new Set<Document>()).add(document));

  const parents = new Map<Document, Document>();
  for (const child of documents.filter(({ selector }) => selector.length > 0)) {
    const sets = child.selector.map((label) => labelled.get(label) ?? new Set<Document>());
    const [fewest = new Set<Document>()] = sets.sort((a, b) => a.size - b.size);
    budget.spend('steps', fewest.size * sets.length, child.place);
    const candidates = [...fewest].filter((each) => each !== child && sets.every((set) => set.has(each)));
    const refuse = (why: string, fix = 'Make its parentSelector narrower.'): Error =>
      badSource(child.place, `the parentSelector of ${titleOf(child)} ${why}`, fix);
    for (const other of candidates) {
      if (other.schema !== child.schema) throw refuse(`matches a document of another schema, at ${lineOf(other)}`);
      if (rankOf(other) >= rankOf(child))
        throw refuse(`matches ${lineOf(other)}, which is not in an earlier layer`, `Make it narrower. ${ONE_SITE}`);
    }
    const [parent, rival] = candidates.sort((a, b) => rankOf(b) - rankOf(a));
    if (parent && rival && rankOf(parent) === rankOf(rival))
      throw refuse(`matches two documents in one layer: ${lineOf(parent)} and ${lineOf(rival)}`, ONE_SITE);
    if (parent) parents.set(child, parent);
  }
  return parents;
}

/** Documents that inherit nothing need no policy, so that a lone file of nodes can be read. */
function ranking(documents: Document[]): (document: Document) => number {
  const policy = documents.find(({ schema }) => schema === POLICY);
  const child = documents.find(({ selector }) => selector.length > 0);
  if (!policy && child)
    throw badSource(child.place, `${titleOf(child)} has a parentSelector, and there is no ${POLICY}`, ONE_SITE);
  const ranks = new Map(listOf(dataAt(policy?.data, 'layerOrder'))?.map(({ text }, rank) => [text, rank]));
  const stray = policy && documents.find(({ layer }) => layer !== undefined && !ranks.has(layer));
  if (stray) {
    const message = `the layer ${quoted(stray.layer ?? '')} is not in the layerOrder of ${lineOf(policy)}`;
    throw badSource(stray.place, message, 'Use one of those layers.');
  }
  return ({ layer }) => ranks.get(layer ?? '') ?? -1;
}
