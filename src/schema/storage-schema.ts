import * as z from 'zod';
import { volumeName } from './fields/address-fields.ts';
import { choice } from './fields/field.ts';
import { mapOf, size, toggle, word } from './fields/setting-fields.ts';
import { STORAGE_ROLES } from './roles.ts';

const claim = word(
  'the name of a claim',
  /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?\/[a-z\d](?:[a-z\d.-]{0,251}[a-z\d])?$/,
  'Write its namespace and name in lower case, as in registry/images.',
);

const volume = z.strictObject({
  type: choice('type of volume', STORAGE_ROLES).describe('The role of the hosts that keep it, and its storage class.'),
  size: size('1Mi').describe('The capacity that claims are matched against. It is not a quota.'),
  claim: claim.optional().describe('Reserves it for one claim: `namespace/name`.'),
  rootSquash: toggle.optional().describe('For `nfs`: root in a pod acts as nobody. By default, `true`.'),
});

export const storage = z.strictObject({
  volumes: mapOf('map of volumes', volumeName, volume)
    .prefault({})
    .describe('By name. Each appears as the PersistentVolume `garboard-NAME`.'),
  local: z
    .strictObject({ default: toggle.prefault(false).describe('Claims that name no class get this one.') })
    .optional()
    .describe("With this key, the class `node-local` gives a claim a folder on its pod's Node."),
});
