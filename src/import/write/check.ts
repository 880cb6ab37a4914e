import type { Problem } from '../../errors/site-error.ts';
import type { Site } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { crossFieldProblems } from '../../site/checks/all.ts';
import { expandPools } from '../../site/load/expand-pools.ts';
import { schemaProblems } from '../../site/load/schema-problems.ts';
import { isSet } from '../../site/tree/partial.ts';
import { plainValue } from '../../site/tree/tree.ts';
import { badSource } from '../core/bad-source.ts';
import { hasVariable } from '../core/placeholders.ts';
import { assemble } from './assemble.ts';
import { type Draft, type Entry, shownPath } from './draft.ts';
import { openRange } from './network.ts';
import { standIns } from './stand-ins.ts';

const ESSENTIAL = /^$|^(name|versions.*|hosts(\[\](\.(name|ip|roles.*|ssh\.address))?)?)$/;
/** Without `apiFrom`, the API would be open to all. */
const ESSENTIAL_TO_POOLS =
  /^openstack(\.(stack|image|keyName|externalNetwork|network|subnet|apiFrom.*|pools(\.\w+(\.(count|flavor|roles.*))?)?))?$/;
const RANGE = /^(network\.(pods|services)|openstack\.subnetRange)$/;
const MAX_ROUNDS = 12;

/**
 * Runs the checks of `validate` on the draft. What they refuse is taken out and reported, or is an error if the site
 * cannot do without it. So what is left is valid once its variables are set, and is returned if stand-ins do for those.
 */
export function makeValid(draft: Draft, source: string): Site | undefined {
  // Taking one value out can leave another without its partner.
  for (let round = 1; ; round++) {
    const { root, owners } = assemble(draft.entries.values(), standIns(draft));
    if (isSet(root, ['openstack'])) expandPools(root, undefined);
    const { data: site, error } = siteSchema.safeParse(plainValue(root));
    // The rules across values come second, or they would blame a sound value for its neighbour's mistake.
    const schemaErrors = schemaProblems(root, error?.issues ?? []);
    const problems = schemaErrors.length > 0 ? schemaErrors : crossFieldProblems(root, site);
    if (problems.length === 0) return site;

    const refused = new Map<Entry, Problem>();
    let fatal: Error | undefined;
    for (const problem of problems) {
      const { path = [], entries = [] } = owners[problem.column] ?? {};
      const [first] = entries;
      const key = shownPath(path);
      const isRange = RANGE.test(key);
      if (isRange && first && typeof first.value === 'string' && !hasVariable(first.value)) {
        openRange(draft, first, problem.message);
      } else if (isRange || ESSENTIAL.test(key) || ESSENTIAL_TO_POOLS.test(key) || round === MAX_ROUNDS) {
        const where = (path.length > 1 && first?.from.place) || source;
        fatal ??= badSource(where, `${problem.path}: ${problem.message}`, `In the source: ${problem.fix}`);
      } else {
        for (const entry of entries) if (!refused.has(entry)) refused.set(entry, problem);
      }
    }
    // It may be the echo of something that this round has fixed.
    const isFixed = refused.size > 0 || problems.some(({ path }) => RANGE.test(path));
    if (fatal && (!isFixed || round === MAX_ROUNDS)) throw fatal;
    for (const [key, entry] of draft.entries) {
      const problem = refused.get(entry);
      if (!problem) continue;
      draft.entries.delete(key);
      draft.report.add('dropped', entry.from, `it is not valid as ${shownPath(entry.path)}: ${problem.message}`);
    }
  }
}
