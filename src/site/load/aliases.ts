import { type Alias, isAlias, isMap, isSeq, type ParsedNode } from 'yaml';
import { Diagnostic, type DiagnosticAt } from '../../errors/diagnostic.ts';
import { quoted, withCommas } from '../../util/words.ts';
import { MAX_ALIASES, MAX_BYTES, MAX_MEBIBYTES } from '../../yaml/limits.ts';

/** An alias is absent when its anchor is not complete before it. */
export type AliasTargets = Map<Alias, ParsedNode>;

const FEWER = 'Use fewer or smaller aliases. What all hosts share belongs in the top-level ssh.';
const TOO_MANY = new Diagnostic(`the file has more than the limit of ${withCommas(MAX_ALIASES)} aliases`, FEWER);
const TOO_LARGE = new Diagnostic(
  `with its aliases expanded, the file is larger than the limit of ${MAX_MEBIBYTES} MiB`,
  FEWER,
);

export function unknownAnchor(alias: Alias): Diagnostic {
  return new Diagnostic(
    `the alias ${quoted(`*${alias.source}`)} does not refer to an anchor that is fully defined earlier in this file`,
    'Set the anchor further up, or quote the value if it is text that starts with *.',
  );
}

/** One pass that expands nothing. The library's own look-up scans the document for each alias. */
export function resolveAliases(root: ParsedNode): AliasTargets | DiagnosticAt<number>[] {
  const targets: AliasTargets = new Map();
  const anchors = new Map<string, { node: ParsedNode; size: number }>();
  let expandedSize = root.range[1];
  let passed: DiagnosticAt<number> | undefined;

  function visit(node: ParsedNode | null): void {
    if (!node || passed) return;
    if (isAlias(node)) return follow(node);
    if (node.anchor) anchors.delete(node.anchor);
    const sizeBefore = expandedSize;
    if (isSeq(node)) node.items.forEach(visit);
    if (isMap(node)) node.items.flatMap(({ key, value }) => [key, value]).forEach(visit);
    const size = node.range[1] - node.range[0] + expandedSize - sizeBefore;
    if (node.anchor && !anchors.has(node.anchor)) anchors.set(node.anchor, { node, size });
  }

  function follow(alias: Alias.Parsed): void {
    const anchor = anchors.get(alias.source);
    if (!anchor) return;
    targets.set(alias, anchor.node);
    expandedSize += anchor.size;
    if (targets.size > MAX_ALIASES) passed = [alias.range[0], TOO_MANY];
    if (expandedSize > MAX_BYTES) passed = [alias.range[0], TOO_LARGE];
  }

  visit(root);
  return passed ? [passed] : targets;
}
