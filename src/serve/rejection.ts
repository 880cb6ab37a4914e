import { GarboardError } from '../errors/error.ts';

/** By the code of the error. Any other failure is the cluster's, and gets 503. */
const STATUSES = {
  'invalid-request': 400,
  unauthenticated: 401,
  forbidden: 403,
  'not-found': 404,
  'wrong-method': 405,
  conflict: 409,
  'too-large': 413,
  'too-many-requests': 429,
} as const;

type Code = keyof typeof STATUSES;

/** A request that is rejected, over HTTPS or on the command line. */
export class Rejection extends GarboardError {
  readonly status: number;

  constructor(code: Code, message: string, fix?: string) {
    super(code, message, { fix });
    this.status = STATUSES[code];
  }
}
