import { expect, test } from 'vitest';
import { causes, HEAD, load } from '../unit/site/helpers.ts';
import { problem } from '../unit/site/wording.ts';

test.each([
  ['too many aliases', `a: &a x\nb: [${'*a,'.repeat(100_001)}]`, problem('site.yaml:2:300005', '100,000', 'aliases')],
  ['too many tokens', '\n'.repeat(1_500_001), problem('site.yaml:1500001:1', '1,500,000', 'tokens')],
])('a file with %s is one problem', async (_, content, cause) => {
  expect(await causes(content)).toEqual([cause]);
});

test('5,000 hosts load, each with two aliases and an overlay', async () => {
  const numbers = Array.from({ length: 4998 }, (_, index) => index + 1);
  const base = `${HEAD}network: { pods: 10.0.0.0/11 }
hosts:
  - { name: cp, ip: 192.0.2.1, roles: [control-plane, etcd] }
  - { name: w0, ip: 192.0.2.2, roles: &roles [worker], ssh: &ssh { user: ops } }
${numbers.map((n) => `  - { name: w${n}, ip: 172.16.${n >> 8}.${n & 255}, roles: *roles, ssh: *ssh }`).join('\n')}`;
  const over = `hosts:\n${numbers.map((n) => `  - { name: w${n}, ssh: { port: ${n} } }`).join('\n')}`;
  const { hosts } = await load([base, over]);
  expect(hosts).toHaveLength(5000);
  expect(hosts.at(-1)).toEqual({
    name: 'w999',
    ip: '172.16.3.231',
    roles: ['worker'],
    ssh: { user: 'ops', port: 999 },
  });
});
