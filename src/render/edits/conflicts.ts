import { Diagnostic } from '../../errors/diagnostic.ts';
import { asList, asMap, type Data, valueAt } from './data.ts';
import { ALL_OR_NOTHING_DEFAULTS } from './fields.ts';
import type { ConfigState } from './one-edit.ts';
import { milliseconds } from './scalars.ts';

type Rule = [isBroken: unknown, message: string, fix: string];

/**
 * Fields that are each valid, but together stop the kubelet from starting or undo an edit. A message names no value,
 * so that it identifies its conflict from one state to the next.
 */
export function conflictsIn(state: ConfigState, minor: number): Diagnostic[] {
  const { config } = state;
  return [
    ...evictionRules(state),
    ...reservationRules(config),
    ...pairRules(config, minor),
    ...gateRules(config, minor),
  ]
    .filter(([isBroken]) => isBroken)
    .map(([, message, fix]) => new Diagnostic(message, fix));
}

const span = (value: unknown, unset = '0s'): number => milliseconds(typeof value === 'string' ? value : unset);
const number = (value: unknown, unset: number): number => (typeof value === 'number' ? value : unset);
const isAboveZero = (quantity: unknown): boolean => typeof quantity === 'string' && parseFloat(quantity) > 0;
const hasKeys = (value: unknown): boolean => Object.keys(asMap(value)).length > 0;
const hasItems = (value: unknown): boolean => asList(value).length > 0;

const needs = (isBroken: unknown, what: string, field: string): Rule => [
  isBroken,
  `${what} needs ${field}`,
  `Add an edit that sets ${field}.`,
];

const excludes = (isBroken: unknown, one: string, other: string): Rule => [
  isBroken,
  `the kubelet does not accept ${one} together with ${other}`,
  'Keep one of them.',
];

function evictionRules({ config, deleted }: ConfigState): Rule[] {
  return [
    ...Object.keys(asMap(config.evictionSoft)).map((signal) =>
      needs(
        valueAt(config, ['evictionSoftGracePeriod', signal]) === undefined,
        `evictionSoft.${signal}`,
        `evictionSoftGracePeriod.${signal}`,
      ),
    ),
    ...Object.keys(ALL_OR_NOTHING_DEFAULTS.evictionHard).map(
      (signal): Rule => [
        config.mergeDefaultEvictionSettings &&
          deleted.includes(`evictionHard.${signal}`) &&
          valueAt(config, ['evictionHard', signal]) === undefined,
        `mergeDefaultEvictionSettings restores evictionHard.${signal}, which an edit deletes`,
        'Turn the threshold off with the value 0% instead.',
      ],
    ),
  ];
}

function reservationRules(config: Data): Rule[] {
  const enforced = asList(config.enforceNodeAllocatable ?? ALL_OR_NOTHING_DEFAULTS.enforceNodeAllocatable);
  const isStatic = config.cpuManagerPolicy === 'static';
  const reservesCpu = ['kubeReserved', 'systemReserved'].some((field) => isAboveZero(valueAt(config, [field, 'cpu'])));
  return [
    [new Set(enforced).size < enforced.length, 'enforceNodeAllocatable lists an item twice', 'Add it only once.'],
    [
      enforced.includes('none') && enforced.length > 1,
      'enforceNodeAllocatable lists none together with other items',
      'Set the whole list to [none], or leave none out.',
    ],
    [
      config.cgroupsPerQOS === false && enforced.some((item) => item !== 'none'),
      'without cgroupsPerQOS the kubelet cannot enforce enforceNodeAllocatable',
      'Add an edit that sets enforceNodeAllocatable to [none].',
    ],
    ...['kube', 'system'].flatMap((who) => {
      const [whole, compressible, cgroup] = [`${who}-reserved`, `${who}-reserved-compressible`, `${who}ReservedCgroup`];
      const isEnforced = enforced.includes(whole) || enforced.includes(compressible);
      return [
        needs(isEnforced && !config[cgroup], `enforcing ${whole}`, cgroup),
        excludes(enforced.includes(whole) && enforced.includes(compressible), whole, compressible),
        excludes(config.reservedSystemCPUs && config[cgroup], 'reservedSystemCPUs', cgroup),
      ];
    }),
    [
      isStatic && !reservesCpu && !config.reservedSystemCPUs,
      'cpuManagerPolicy: static needs some reserved CPU',
      'Set reserved.kube.cpu or reserved.system.cpu, or add an edit that sets reservedSystemCPUs.',
    ],
    needs(!isStatic && hasKeys(config.cpuManagerPolicyOptions), 'cpuManagerPolicyOptions', 'cpuManagerPolicy: static'),
    needs(
      config.memoryManagerPolicy === 'Static' && !hasItems(config.reservedMemory),
      'memoryManagerPolicy: Static',
      'reservedMemory',
    ),
    needs(config.systemCgroups && !config.cgroupRoot, 'systemCgroups', 'cgroupRoot'),
  ];
}

function pairRules(config: Data, minor: number): Rule[] {
  const oldest = span(config.imageMaximumGCAge);
  const vmodule = asList(valueAt(config, ['logging', 'vmodule']));
  const previous = `1.${minor - 1}`;
  return [
    [
      number(config.imageGCLowThresholdPercent, 80) >= number(config.imageGCHighThresholdPercent, 85),
      'imageGCLowThresholdPercent must be below imageGCHighThresholdPercent',
      'Set both. By default they are 80 and 85.',
    ],
    [
      oldest > 0 && oldest <= span(config.imageMinimumGCAge, '2m'),
      'imageMaximumGCAge must be above imageMinimumGCAge',
      'Raise the maximum, or lower the minimum, which is 2m by default.',
    ],
    [
      span(config.shutdownGracePeriodCriticalPods) > span(config.shutdownGracePeriod),
      'shutdownGracePeriodCriticalPods is a part of shutdownGracePeriod, and cannot be longer',
      'Raise shutdownGracePeriod, which is 0s by default.',
    ],
    excludes(
      hasItems(config.shutdownGracePeriodByPodPriority) && span(config.shutdownGracePeriod) > 0,
      'shutdownGracePeriodByPodPriority',
      'shutdownGracePeriod',
    ),
    excludes(
      config.serializeImagePulls && number(config.maxParallelImagePulls, 1) > 1,
      'serializeImagePulls',
      'a maxParallelImagePulls above 1',
    ),
    needs(
      hasItems(config.preloadedImagesVerificationAllowlist) &&
        config.imagePullCredentialsVerificationPolicy !== 'NeverVerifyAllowlistedImages',
      'preloadedImagesVerificationAllowlist',
      'imagePullCredentialsVerificationPolicy: NeverVerifyAllowlistedImages',
    ),
    needs(
      config.enableSystemLogQuery && config.enableSystemLogHandler === false,
      'enableSystemLogQuery',
      'enableSystemLogHandler: true',
    ),
    excludes(vmodule.length > 0 && valueAt(config, ['logging', 'format']) === 'json', 'logging.vmodule', 'JSON logs'),
    [vmodule.some((item) => !asMap(item).filePattern), 'an item of logging.vmodule has no filePattern', 'Add one.'],
    [
      config.showHiddenMetricsForVersion && config.showHiddenMetricsForVersion !== previous,
      'showHiddenMetricsForVersion must be the previous minor version',
      `Write ${previous}, or remove the edit.`,
    ],
  ];
}

function gateRules(config: Data, minor: number): Rule[] {
  const gated = (isUsed: unknown, field: string, gate: string, onByDefaultFrom = Infinity): Rule => {
    const isOn = valueAt(config, ['featureGates', gate]) ?? minor >= onByDefaultFrom;
    return needs(isUsed && !isOn, field, `featureGates.${gate}: true`);
  };
  const streams = Object.values(asMap(valueAt(config, ['logging', 'options']))).map(asMap);
  return [
    gated(span(config.cpuCFSQuotaPeriod, '100ms') !== 100, 'cpuCFSQuotaPeriod', 'CustomCPUCFSQuotaPeriod', 36),
    gated(hasKeys(config.crashLoopBackOff), 'crashLoopBackOff', 'KubeletCrashLoopBackOffMax', 35),
    gated(
      config.imagePullCredentialsVerificationPolicy,
      'imagePullCredentialsVerificationPolicy',
      'KubeletEnsureSecretPulledImages',
      35,
    ),
    gated(config.enableSystemLogQuery, 'enableSystemLogQuery', 'NodeLogQuery', 36),
    gated(config.memoryReservationPolicy === 'TieredReservation', 'memoryReservationPolicy', 'MemoryQoS', 37),
    gated(hasKeys(config.defaultPodSysctls), 'defaultPodSysctls', 'DefaultPodSysctls'),
    gated(
      streams.some(({ splitStream, infoBufferSize }) => splitStream || isAboveZero(infoBufferSize)),
      'logging.options',
      'LoggingAlphaOptions',
    ),
  ];
}
