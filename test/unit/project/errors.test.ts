import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ERRORS } from '../../../src/errors/codes.ts';
import { errorReference } from '../../../src/errors/reference.ts';

const SRC = join(import.meta.dirname, '../../../src');
const wordsOf = (text: string) => text.trim().split(/\s+/);

// Users' scripts may match on any code that the docs have shown, so nothing ever leaves these lists.
const PUBLISHED_ERRORS = wordsOf(`
  abandon-hosts backup-altered backup-cut backup-failed backup-key-missing backup-keys-differ backup-too-new ca-lapsed
  change-setting data-lost delete-data delete-pod-data destroy-cluster disk-unusable downgrade file-in-use
  fixed-setting foreign-backup foreign-data foreign-stack has-quorum host-in-use hosts-missing identity-invalid
  identity-missing identity-wrong join-address-in-use join-changed keys-lost last-api-server last-balancer
  last-core-host live-host member-damaged members-differ minor-downgrade new-cluster newer-record newer-stack
  no-record no-space no-such-host no-upgrade-path not-a-backup not-recorded only-copy other-stack peer-unreachable
  quorum quota-too-small rebuild-record record-lost remove-host remove-role rename-site restart-pods stack-deleting
  survivor-unlisted unauthenticated unfinished unfit-host unit-crashing
`);
const PUBLISHED_CAUSES = wordsOf(`
  backup-failing bad-flag ca-lapsed certificates-lapsed clock-off corrupt disk-full disk-unmounted dns-loop drift
  host-key member-damaged members-differ no-data no-space no-sudo node-missing not-installed out-of-memory
  peer-unreachable port-in-use quorum-held quorum-lost record-lost silent-host slow-disk ssh-denied ssh-refused
  ssh-timeout unfinished-operation unit-crashing unit-hung unit-stopped
`);

function missingFromSource(codes: string[]): string[] {
  const source = readdirSync(SRC, { recursive: true, encoding: 'utf8' })
    .map((name) => join(SRC, name))
    .filter((path) => path.endsWith('.ts') && path !== join(SRC, 'errors/codes.ts'))
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');
  return codes.filter((code) => !source.includes(`'${code}'`));
}

test('docs/errors.md is what the list of codes says', async () => {
  await expect(errorReference()).toMatchFileSnapshot('../../../docs/errors.md');
});

test('every code has a cause and a fix, in sentences that fit a cell of a table', () => {
  const isCell = (text: string) => /^[^|\n]+\.$/.test(text);
  expect(Object.entries(ERRORS).filter(([, { cause, fix }]) => !isCell(cause) || !isCell(fix))).toEqual([]);
});

test('every code is used in src', () => {
  expect(missingFromSource(Object.keys(ERRORS))).toEqual([]);
});

test('no published code of an error has been removed', () => {
  expect(PUBLISHED_ERRORS.filter((code) => !(code in ERRORS))).toEqual([]);
});

test('no published code of a likely cause in diagnose has been removed', () => {
  expect(missingFromSource(PUBLISHED_CAUSES)).toEqual([]);
});
