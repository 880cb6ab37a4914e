import { EXIT, GarboardError } from '../errors.ts';

export function usageError(message: string, fix: string): GarboardError {
  return new GarboardError('usage', message, { fix, exitCode: EXIT.invalid });
}
