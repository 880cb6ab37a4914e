import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Problem } from '../../errors/site-error.ts';
import { artifactSource } from '../../schema/artifacts-schema.ts';
import { isSet, validAt } from '../tree/partial.ts';
import { problemIn, type Tree, treeAt } from '../tree/tree.ts';

/** Mirrors may stand beside a bundle: `garboard bundle` reads them from the same site file. */
export function artifactProblems(root: Tree): Problem[] {
  const has = (key: string): boolean => isSet(root, ['artifacts', key]);
  const problem = (key: string, message: string, fix: string): Problem[] =>
    has(key) ? [problemIn(root, ['artifacts', key], new Diagnostic(message, fix))] : [];
  const source = validAt(root, ['artifacts', 'source'], artifactSource);
  const map = treeAt(root, ['artifacts']);
  const problems: Problem[][] = [];

  if (source === 'bundle' && !has('bundle') && map?.kind === 'map' && !map.partial) {
    problems.push(problem('source', 'the source bundle needs a file', 'Add it, as in bundle: ./prod.bundle.'));
  }
  if (source !== undefined && source !== 'bundle') {
    const message = `a bundle has no effect when artifacts.source is ${source}`;
    problems.push(problem('bundle', message, 'Remove it, or set artifacts.source to bundle.'));
  }
  if (source === 'packages') {
    for (const [key, what] of Object.entries({
      mirror: 'a mirror',
      imageMirror: 'a mirror',
      imagePrefix: 'a prefix',
    })) {
      const message = `${what} has no effect when artifacts.source is packages`;
      problems.push(problem(key, message, 'Remove it, or set artifacts.source to upstream.'));
    }
  } else if (has('imageMirror')) {
    problems.push(problem('imagePrefix', 'artifacts.imageMirror already says where the images are', 'Keep one.'));
  }
  return problems.flat();
}
