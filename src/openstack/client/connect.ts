import { openDispatcher } from '../../artifacts/upstream/dispatcher.ts';
import type { Environment } from '../../site/load/variables.ts';
import { compact } from '../../util/lists.ts';
import { readText } from '../../yaml/read-text.ts';
import type { Design } from '../template/design.ts';
import { Heat } from './heat.ts';
import { signIn } from './keystone.ts';
import { loginOf } from './login.ts';
import { badSettings, readCloudSettings } from './settings.ts';

export interface CloudOptions {
  signal?: AbortSignal;
  /** Between two looks at a stack that is changing. By default 2000. */
  pollMs?: number;
}

/** Signs in, runs `work`, and closes the connections. */
export async function withHeat<Result>(
  { site, openstack }: Design,
  { env, signal, pollMs = 2000 }: CloudOptions & { env: Environment },
  work: (heat: Heat) => Promise<Result>,
): Promise<Result> {
  const settings = await readCloudSettings(openstack.cloud, env);
  const login = loginOf(settings);
  const { cacert } = settings.values;
  const own = cacert && (await readText(cacert));
  if (typeof own === 'object') throw badSettings(`${cacert}: ${own.message}`, `Check cacert in ${settings.origin}.`);
  const dispatcher = await openDispatcher({ cas: compact([own, openstack.ca?.reveal()]) });
  const transport = { dispatcher, signal, requestMs: site.timeouts.request * 1000, pauseMs: pollMs };
  try {
    return await work(new Heat(transport, login, settings, await signIn(transport, login, settings)));
  } finally {
    await dispatcher.destroy();
  }
}
