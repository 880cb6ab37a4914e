import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pullChart } from '../../../src/addons/charts.ts';
import { temporaryFolder } from '../artifacts/fixtures.ts';
import { siteWith } from '../plan/settings.ts';

// What no registry on loopback can show. `integration/addons/charts.test.ts` has the rest.

test.each([
  ['docker.io', 'registry-1.docker.io'],
  ['registry-1.docker.io', 'docker.io'],
])("the login of %s is where Helm looks for Docker Hub's, for a chart at %s", async (listed, host) => {
  const site = await siteWith({ cp1: 'ce' }, { registries: { [listed]: { username: 'ada', password: 'hunter2' } } });
  const folder = temporaryFolder();
  const source = { kind: 'remote', chart: `oci://${host}/team/web`, version: '1.0.0' } as const;
  await pullChart(async () => '', site, source, { folder } as never);
  expect(JSON.parse(readFileSync(join(folder, 'config/registry/config.json'), 'utf8'))).toEqual({
    auths: { 'https://index.docker.io/v1/': { auth: btoa('ada:hunter2') } },
  });
});
