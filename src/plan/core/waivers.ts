import type { ErrorCode } from '../../errors/codes.ts';
import type { Refusal } from './step.ts';

export const WAIVERS = [
  'remove-host',
  'remove-role',
  'downgrade',
  'new-cluster',
  'rename-site',
  'change-setting',
  'foreign-data',
  'abandon-hosts',
  'skip-host',
  'restart-pods',
  'delete-pod-data',
  'enforce-policies',
  'rebuild-record',
  'destroy-cluster',
  'delete-data',
  'adopt',
] as const satisfies ErrorCode[];

/** `remove-host` covers `remove-host=w3`, but not the other way round. */
export function isAllowed(waiver: string, allowed: readonly string[]): boolean {
  return allowed.includes(waiver) || allowed.includes(waiver.replace(/=.*/, ''));
}

/** The refusal that stands until the operator accepts the risk by name. */
export function unlessAllowed(
  waiver: string,
  allowed: readonly string[],
  message: string,
  otherwise: string,
): Refusal[] {
  if (isAllowed(waiver, allowed)) return [];
  return [
    {
      code: waiver.replace(/=.*/, '') as (typeof WAIVERS)[number],
      message,
      fix: `${otherwise} To go ahead, add --allow ${waiver}.`,
      allow: waiver,
    },
  ];
}
