import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { NOT_NOW } from '../../plan/commands/script-join.ts';
import { scriptJoinJob } from '../../run/jobs.ts';
import { execute } from '../../run/run.ts';
import { joinsByScript } from '../../schema/roles.ts';
import { requireJoinable, requireScriptWorker } from '../admit.ts';
import { openCluster } from '../cluster.ts';
import { Rejection } from '../rejection.ts';
import { refusalText } from '../replies.ts';
import type { Ending, Joiner } from './agent-routes.ts';
import { readTrust, withLocalWorld } from './local-world.ts';

// Each sends a few hundred megabytes from a host that also runs etcd.
const queue = pLimit(8);

/** Installs a worker that has called in, with the planner and the runner of `apply`. */
export function joinHost(self: string, joiner: Joiner): Promise<Ending> {
  const { name, ip, isKnown, isReturning, say, signal } = joiner;
  return queue(async () => {
    const { site } = await readTrust();
    return withLocalWorld(site, { self, joiner, signal }, async (world) => {
      const cluster = await openCluster(world, site);
      if (isReturning) requireScriptWorker(cluster, name);
      else if (!isKnown) requireJoinable(cluster, name);
      if (!cluster.site.hosts.some((host) => host.name === name && host.ip === ip && joinsByScript(host)))
        throw new Rejection(
          'forbidden',
          `the site has no host ${name} at ${ip} that joins by script`,
          'Apply the site file, and get a new script.',
        );
      const { status, plan, ran } = await execute(world, {
        ...scriptJoinJob(name),
        site,
        allow: [],
        holder: { runId: randomUUID(), operator: self, command: 'serve', since: new Date().toISOString() },
        approve: () => true,
        onEvent(event) {
          if (event.type === 'step-done') say(`done: ${event.step.summary}`);
          if (event.type === 'step-waiting') say(`${event.step.summary}: waiting: ${event.reason}`);
        },
      });
      for (const refusal of plan.refusals) say(refusalText(refusal));
      if (status === 'refused') return plan.refusals.some(({ code }) => code === NOT_NOW) ? 'later' : 'refused';
      say(ran.length > 0 ? `${name} has joined ${site.name}.` : `${name} has joined already, and nothing was changed.`);
      return 'joined';
    });
  });
}
