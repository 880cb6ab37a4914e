import { expect, test } from 'vitest';
import * as library from '../../../src/index.ts';

test("the library's exports are pinned", () => {
  expect(Object.keys(library).sort()).toEqual([
    'EXIT',
    'GarboardError',
    'SiteError',
    'adopt',
    'apply',
    'backup',
    'bundle',
    'defragment',
    'diagnose',
    'finishAdoption',
    'history',
    'importSite',
    'inventory',
    'joinScript',
    'kubeconfig',
    'listBackups',
    'load',
    'loadDesign',
    'loadFromHost',
    'loadImages',
    'maintain',
    'observe',
    'openstackApply',
    'openstackDestroy',
    'openstackPlan',
    'openstackTemplate',
    'plan',
    'recover',
    'reset',
    'restore',
    'rotate',
    'serve',
    'status',
    'undoAdoption',
    'verify',
    'verifyBackup',
    'verifyBundle',
    'withProxy',
  ]);
});

test('the exit codes are pinned', () => {
  expect(library.EXIT).toEqual({ done: 0, failed: 1, changesPending: 2, invalid: 3, refused: 4, locked: 5 });
});
