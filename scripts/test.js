import { spawnSync } from 'node:child_process';
import { build, installDependencies } from './prepare.js';

// Words without a slash or dot name test projects. The others narrow the run to some files.
const words = process.argv.slice(2);
const files = words.filter((word) => /[./]/.test(word));
const project = words.filter((word) => !files.includes(word));

if (project.some((name) => !['unit', 'histories'].includes(name)) && spawnSync('micromamba', ['--version']).error) {
  console.error(
    'These tests get Kubernetes and etcd from conda-forge, with micromamba. Put it on PATH, and run them again.',
  );
  process.exit(1);
}

if (
  project.some((name) =>
    ['contract', 'smoke', 'journeys', 'upkeep', 'sites', 'adoption', 'operator', 'vm', 'faults', 'openstack'].includes(
      name,
    ),
  )
)
  build();
else installDependencies();

const { startVitest } = await import('vitest/node');
const vitest = await startVitest('test', files, { project, run: true });
await vitest.close();

const modules = vitest.state.getTestModules();
const tests = modules.flatMap((module) => [...module.children.allTests()]);
const passed = tests.filter((test) => test.result().state === 'passed').length;
// A test that did not run counts as failed, and so does a file that did not load or whose hook failed.
const broken = modules.filter((module) => module.errors().length > 0).length + vitest.state.getUnhandledErrors().length;
const failed = Math.max(tests.length - passed + broken, process.exitCode || passed === 0 ? 1 : 0);
console.log(`${passed} passed, ${failed} failed`);
process.exit(failed === 0 ? 0 : 1);
