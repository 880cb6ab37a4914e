import { allLayersOf, NO_SETTINGS, packagesOf, sysctlPath } from '../cluster/host-settings.ts';
import type { ConfigureHost } from '../plan/core/step.ts';
import type { Site } from '../schema/site.ts';
import { same } from '../util/compare.ts';
import { perObject } from '../util/memo.ts';
import type { Call } from './script.ts';

/** The calls of `settings.sh`. `staging` puts the changed files under their temporary names. */
export function settingCalls({ changes, dropped, applied, restarts }: ConfigureHost, staging: Call[]): Call[] {
  const paths = [...changes.map(({ file }) => file.path), ...dropped.files];
  return [
    ['begin_settings'],
    ...paths.map((path): Call => ['take_file', path]),
    ...staging,
    ['commit_files'],
    ['remove_files', ...dropped.files],
    // A module may bring a sysctl, and a file may have a module's options.
    ...dropped.sysctls.map((name): Call => ['unset_sysctl', sysctlPath(name)]),
    ...dropped.modules.map((name): Call => ['unload_module', name]),
    ...applied.modules.map((name): Call => ['load_module', name]),
    ...Object.keys(applied.sysctls).map((name): Call => ['note_sysctl', sysctlPath(name)]),
    ...Object.entries(applied.sysctls).map(([name, value]): Call => ['set_sysctl', sysctlPath(name), value]),
    ...applied.programs.map((path): Call => ['require_program', path]),
    ...(restarts.length > 0 || paths.some((path) => path.includes('/systemd/'))
      ? [['systemctl', 'daemon-reload'] as const]
      : []),
    ...restarts.map(({ unit, starts }): Call => ['restart_unit', unit, starts ? 'restart' : 'try-restart']),
    ['end_settings', same(applied, NO_SETTINGS) ? '' : JSON.stringify(applied)],
  ];
}

/** Every host is asked about the packages of all layers, since a host that came through the join service is in no site file. */
export const packageInspections = perObject((site: Site): Call[] =>
  (['apt', 'dnf'] as const).flatMap((manager): Call[] => {
    const names = packagesOf(allLayersOf(site), manager).map((each) => each[manager]);
    return names.length > 0 ? [[`inspect_${manager}_packages`, ...names]] : [];
  }),
);
