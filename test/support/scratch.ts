import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';

/** A folder for helpers that several files of tests share, and that so cannot tidy up after any one of them. */
export default function provideScratch(project: TestProject) {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-tests-'));
  project.provide('scratch', folder);
  return () => rmSync(folder, { recursive: true });
}
