import { lstatSync, openSync, readFileSync, rmSync } from 'node:fs';
import { build, run } from './prepare.js';

const LAB = '.lab';

const garboard = (args, options) =>
  run(process.execPath, ['dist/garboard.js', '-f', `${LAB}/site.yaml`, ...args], options);

/** Replaces only an empty file, or one that has the mark of what an earlier start left there. */
function into(path, mode, mark) {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats && !(stats.isFile() && (stats.size === 0 || readFileSync(path).includes(mark)))) {
    console.error(`${path} exists and is not the lab's. Move it away, and run npm start again.`);
    process.exit(3);
  }
  rmSync(path, { force: true });
  return { stdio: ['ignore', openSync(path, 'wx', mode), 'inherit'] };
}

build();
garboard(['lab', 'up', LAB, ...process.argv.slice(2)], { stdio: ['ignore', 'ignore', 'inherit'] });
garboard(['apply', '--yes']);
garboard(['verify']);
garboard(['kubeconfig'], into(`${LAB}/admin.conf`, 0o600, 'name: lab-admin\n'));
run(
  'ssh',
  ['-F', `${LAB}/ssh_config`, 'cp1', 'cat /usr/local/bin/kubectl'],
  into(`${LAB}/kubectl`, 0o755, 'k8s.io/kubectl'),
);
console.log();
garboard(['status']);

console.log(`
Use the cluster:    ${LAB}/kubectl --kubeconfig ${LAB}/admin.conf get nodes
Learn more:         docs/tutorial.md
Change it:          edit ${LAB}/site.yaml, then: dist/garboard.js apply -f ${LAB}/site.yaml
Log in to a host:   ssh -F ${LAB}/ssh_config cp1
Take the lab down:  dist/garboard.js lab down ${LAB}`);
