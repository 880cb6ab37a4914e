import { expect, test } from 'vitest';
import { causes, SITE } from './helpers.ts';
import { problem } from './wording.ts';

test.each([
  '/etc/passwd',
  '/var/log/syslog',
  '/etcd.log',
  '/var/lib/etcd/member/a.log',
  '/var/lib/garboard/record.json',
])('no log may be written to %s', async (file) => {
  const found = await causes(`${SITE}etcd: { log: { file: ${file} } }\napiServer: { audit: { file: ${file} } }\n`);
  expect(found).toEqual(
    expect.arrayContaining([
      problem('site.yaml:8:16: etcd.log.file', file),
      problem('site.yaml:9:23: apiServer.audit.file', file),
    ]),
  );
});

test('two logs cannot share a file', async () => {
  const logs = (audit: string) => `etcd: { log: { file: /var/log/a.log } }\napiServer: { audit: { file: ${audit} } }\n`;
  expect(await causes(SITE + logs('/var/log/b.json'))).toEqual([]);
  expect(await causes(SITE + logs('/var/log/a.log'))).toEqual([problem('site.yaml:8:16: etcd.log.file', 'audit')]);
});

test("a Node in CoreDNS's group keeps the label by which it is found", async () => {
  const site = `${SITE}  - { name: w2, ip: 192.0.2.22, roles: [worker], group: infra }\ndns: { group: infra }\n`;
  expect(await causes(site)).toEqual([]);
  expect(await causes(`${site}groups: { infra: { labels: { type: big } } }\n`)).toEqual([
    problem('site.yaml:8:50: hosts[w2].group', 'CoreDNS', 'type=infra'),
  ]);
});
