import { expect, test } from 'vitest';
import { backup as backupScript } from '../../../src/components/backup/backup.ts';
import { backupSchedule } from '../../../src/components/backup-schedule/backup-schedule.ts';
import type { DesiredFile } from '../../../src/render/desired.ts';
import { clusterWith, partOf, withoutEtcd } from '../render/fixtures.ts';
import { RECIPIENT } from './fixtures.ts';

const s3 = {
  endpoint: 'https://s3.example.com',
  bucket: 'backups',
  prefix: '/k8s/prod/',
  accessKeyId: 'id',
  secretAccessKey: 'a"b\\c',
};
const full = { schedule: 'Mon..Fri 02:30 UTC', keep: 3, folder: '/mnt/my $(backups) %h', recipients: [RECIPIENT], s3 };

const render = (backup?: object) =>
  partOf([backupSchedule, backupScript], clusterWith(backup && { backup }), withoutEtcd);

function fileText({ path, mode, content }: DesiredFile): string {
  const text = 'text' in content && !path.endsWith('.sh') ? content.text : '';
  return `== ${mode.toString(8)} ${path} (${content.kind})\n${text.replace(RECIPIENT, 'RECIPIENT')}`;
}

test.each([
  ['on-demand', { enabled: false }],
  ['default', undefined],
  ['scheduled', full],
])('the files for %s backups', async (name, backup) => {
  const { unit, inputs, extras = [] } = render(backup);
  const text = [`Unit: ${unit ?? 'none'}\n`, ...inputs.map(fileText), 'Extras:\n', ...extras.map(fileText)].join('\n');
  await expect(text).toMatchFileSnapshot(`golden/${name}.txt`);
});

test('only the schedule restarts the unit, and it changes the file that garboard watches', () => {
  expect(render({ schedule: full.schedule }).inputs).toEqual(render(full).inputs);
  expect(render({ ...full, schedule: 'hourly' }).inputs[0]).not.toEqual(render(full).inputs[0]);
});

test('renders with a secret unset', () => {
  expect(render({ ...full, s3: { ...s3, secretAccessKey: '${UNSET}' } }).unit).toBe('garboard-backup');
});
