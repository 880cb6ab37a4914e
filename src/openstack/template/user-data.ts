import { quote } from 'shlex';
import { GarboardError } from '../../errors/error.ts';
import firstBoot from './first-boot.sh?raw';
import { attribute, ref } from './hot.ts';

/** Nova takes 65,535 bytes of base64. Past that, Heat fails in a way that can leave the stack undeletable. */
const MAX_BYTES = 49_149;
/** For what Heat fills in: a URL, a token and two IDs. */
const RESERVED_BYTES = 4096;

/** `volumes` maps a device's link to its volume's resource. The only secret in it is Heat's token for one report. */
export function userDataOf(handle: string, volumes: [link: string, resource: string][], ca = ''): object {
  const template = [
    '#!/bin/bash',
    "endpoint='@ENDPOINT@'",
    "token='@TOKEN@'",
    `volumes='${volumes.map(([link], index) => `${link}=@VOLUME${index}@`).join(' ')}'`,
    `ca=${quote(ca)}`,
    firstBoot,
  ].join('\n');
  const size = new TextEncoder().encode(template).length + RESERVED_BYTES;
  if (size > MAX_BYTES) {
    throw new GarboardError(
      'user-data-too-large',
      `the user data could be up to ${size} bytes, but Nova allows at most ${MAX_BYTES}`,
      {
        fix: "Leave only the cloud's own CA in openstack.ca. Move other CAs to trustedCas.",
      },
    );
  }
  const params = {
    '@ENDPOINT@': attribute(handle, 'endpoint'),
    '@TOKEN@': attribute(handle, 'token'),
    ...Object.fromEntries(volumes.map(([, resource], index) => [`@VOLUME${index}@`, ref(resource)])),
  };
  return { str_replace: { template, params } };
}
