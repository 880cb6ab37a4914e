import type { CertificateSpec } from './keys.ts';

export const API_USER: CertificateSpec = {
  authority: 'cluster',
  commonName: 'garboard',
  group: 'system:masters',
  usages: ['client'],
};
