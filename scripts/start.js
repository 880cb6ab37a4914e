import { openSync } from 'node:fs';
import { build, run } from './prepare.js';

const LAB = '.lab';

const garboard = (args, options) =>
  run(process.execPath, ['dist/garboard.js', '-f', `${LAB}/site.yaml`, ...args], options);
const into = (path, mode) => ({ stdio: ['ignore', openSync(path, 'w', mode), 'inherit'] });

build();
garboard(['lab', 'up', LAB], { stdio: ['ignore', 'ignore', 'inherit'] });
garboard(['apply', '--yes']);
garboard(['verify']);
garboard(['kubeconfig'], into(`${LAB}/admin.conf`, 0o600));
run('ssh', ['-F', `${LAB}/ssh_config`, 'cp1', 'cat /usr/local/bin/kubectl'], into(`${LAB}/kubectl`, 0o755));
console.log();
garboard(['status']);

console.log(`
Use the cluster:    ${LAB}/kubectl --kubeconfig ${LAB}/admin.conf get nodes
Change it:          edit ${LAB}/site.yaml, then: dist/garboard.js apply -f ${LAB}/site.yaml
Log in to a host:   ssh -F ${LAB}/ssh_config cp1
Take the lab down:  dist/garboard.js lab down ${LAB}`);
