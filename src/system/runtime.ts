import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RELEASE } from '../util/release.ts';

export const RUNTIME = {
  release: RELEASE,
  node: process.versions.node,
  platform: `${process.platform}-${process.arch}`,
};

export const usesSharedLibraries = (variables: object): boolean =>
  Object.entries(variables).some(([name, value]) => name.startsWith('node_shared') && String(value) === 'true');

// The build puts this module in dist/chunks.
export const buildFolder = (): string => dirname(dirname(fileURLToPath(import.meta.url)));
