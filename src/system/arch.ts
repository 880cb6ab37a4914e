import type { Architecture } from '../versions/software.ts';

export const OWN_ARCH: Architecture = process.arch === 'arm64' ? 'arm64' : 'amd64';
