import { isWait } from '../../plan/actions.ts';
import type { Action, Step } from '../../plan/core/step.ts';
import { unique } from '../../util/lists.ts';

/** What matters most to an operator comes first. */
const PHASES: [phase: string, kinds: Action['kind'][]][] = [
  ['restoring etcd', ['stage-snapshot', 'salvage-etcd', 'restore-etcd']],
  ['adding an etcd member', ['add-learner', 'promote-learner']],
  ['removing an etcd member', ['remove-member']],
  ['removing hosts', ['clean-host', 'delete-node']],
  ['handing back to kubeadm', ['restore-predecessor', 'leave-to-predecessors']],
  ['draining', ['drain-node']],
  ['running your command', ['run-command']],
  ['rebooting', ['reboot']],
  ['defragmenting etcd', ['compact-etcd', 'defragment-etcd']],
  ['installing software', ['install-packages', 'push-artifacts']],
  ['starting components', ['run-unit']],
  ['changing add-ons', ['install-addon', 'repair-addon', 'remove-addon']],
  ['setting up storage', ['mount-disk', 'change-storage']],
  ['loading images', ['import-archive']],
  ['restarting pods', ['restart-pods']],
  ['encrypting Secrets', ['rewrite-secrets']],
  ['backing up', ['snapshot', 'save-backup', 'copy-backups', 'try-backup', 'ensure-backup']],
];
const MAX_NAMED = 2;

/** As in `Round 3 (draining, rebooting)`. */
export function roundTitle(number: number, steps: Step[]): string {
  const kinds = unique(steps.filter((step) => !isWait(step)).map(({ action }) => action.kind));
  const named = PHASES.filter(([, own]) => own.some((kind) => kinds.includes(kind))).map(([phase]) => phase);
  const rest =
    kinds.length === 0 ? 'waiting' : kinds.every((kind) => kind === 'write-record') ? 'recording' : 'configuring';
  return `Round ${number} (${named.slice(0, MAX_NAMED).join(', ') || rest})`;
}
