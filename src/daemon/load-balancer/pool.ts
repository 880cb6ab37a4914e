import { type Family, familyOf } from '../../util/ip.ts';
import { addressOf, ipRangeOf, numberOf } from '../../util/ip-range.ts';

export interface Pool {
  has(address: string): boolean;
  hasFamily(family: Family): boolean;
  /** The lowest. It costs as much as there are addresses to skip, however large the pool is. */
  firstFree(family: Family, isFree: (address: string) => boolean): string | undefined;
}

export function poolOf(texts: string[]): Pool {
  const ranges = texts.map(ipRangeOf);
  const rangesIn = (family: Family): typeof ranges => ranges.filter((range) => range.family === family);
  return {
    has(address) {
      const number = numberOf(address);
      return rangesIn(familyOf(address)).some(({ first, last }) => first <= number && number <= last);
    },
    hasFamily: (family) => rangesIn(family).length > 0,
    firstFree(family, isFree) {
      for (const { first, last } of rangesIn(family))
        for (let number = first; number <= last; number++) {
          const address = addressOf(family, number);
          if (isFree(address)) return address;
        }
      return undefined;
    },
  };
}
