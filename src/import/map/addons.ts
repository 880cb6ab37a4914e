import type { Origin, Setting } from '../core/setting.ts';
import type { Draft } from '../write/draft.ts';

export const HEADLAMP = 'the dashboard is Headlamp, which is not exposed';
export const PROMETHEUS = "it is garboard's Prometheus and Grafana, with their own alerts and dashboards";
export const NODE_LOCAL = 'the class is named node-local';

/** For a key that turns a feature on by being there. Returns whether it is on. */
export function carrySwitch(draft: Draft, key: string, enabled: Setting, why?: string): boolean {
  if (enabled.toggle) draft.set(key, {}, enabled, why);
  else if (enabled.toggle === false) draft.report.add('carried', enabled, 'it is off here too');
  return enabled.toggle === true;
}

/** Carry `monitoring` first: it has a metrics-server of its own, and a site may have only one. */
export function carryMetricsServer(draft: Draft, enabled: Setting): void {
  if (!draft.entryAt('monitoring')) carrySwitch(draft, 'metricsServer', enabled);
  else if (enabled.toggle !== undefined) draft.set('monitoring.metricsServer.enabled', `${enabled.toggle}`, enabled);
}

export function carryIngress(draft: Draft, from: Origin, controller: string): void {
  const why = `Traefik replaces ${controller}. It serves only Ingresses of its own class or of none, and ignores other controllers' annotations, such as logins and allow lists`;
  draft.set('ingress', {}, from, why);
}

export function carryCloudProvider(draft: Draft, name: Setting): void {
  if (name.text === 'external')
    draft.set('cloudProvider', {}, name, 'Nodes wait for the cloud controller, which you install');
  else draft.report.drop(name, 'providers have left Kubernetes; use cloudProvider, with an external cloud controller');
}
