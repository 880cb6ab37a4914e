import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

/** Runs a program on this terminal. If it fails, so does the script. */
export function run(program, args, options = {}) {
  const { status, stdout, error } = spawnSync(program, args, { stdio: 'inherit', ...options });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
  return stdout;
}

export function installDependencies() {
  const installed = statSync('node_modules/.package-lock.json', { throwIfNoEntry: false });
  if (installed && installed.mtimeMs >= statSync('package-lock.json').mtimeMs) return;
  console.error('Installing the npm packages of package-lock.json');
  run('npm', ['ci', '--include=dev']);
}

export function build() {
  installDependencies();
  console.error('Building garboard');
  run(process.execPath, ['scripts/build.js']);
}
