import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { loadSite } from '../../../src/site/load/load.ts';

const EXAMPLES = join(import.meta.dirname, '../../../examples');
const sitesIn = (folder: string) =>
  readdirSync(join(EXAMPLES, folder)).flatMap((name) => (name.endsWith('.yaml') ? join(EXAMPLES, folder, name) : []));

test.each(sitesIn('.').map((file) => [basename(file), file]))(
  '%s is valid, alone and with each overlay',
  async (_name, file) => {
    const { site } = await loadSite([file], {});
    for (const overlay of sitesIn('overlays')) expect((await loadSite([file, overlay], {})).site).not.toEqual(site);
  },
);
