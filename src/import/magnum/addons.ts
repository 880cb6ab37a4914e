import { firstSet } from '../core/setting.ts';
import * as addons from '../map/addons.ts';
import type { Source } from './source.ts';

export function carryAddons(source: Source): void {
  const { draft, values } = source;
  addons.carrySwitch(draft, 'dashboard', values.get('kube_dashboard_enabled'), addons.HEADLAMP);
  for (const name of ['monitoring_enabled', 'prometheus_monitoring'])
    addons.carrySwitch(draft, 'monitoring', values.get(name), addons.PROMETHEUS);
  const password = values.get('grafana_admin_passwd');
  if (draft.entryAt('monitoring'))
    draft.carrySecret(
      'monitoring.grafana.adminPassword',
      password,
      'GRAFANA_PASSWORD',
      "the password of Grafana's admin",
    );
  else draft.report.drop(password, 'the site has no monitoring');
  addons.carryMetricsServer(draft, values.get('metrics_server_enabled'));
  const controller = values.get('ingress_controller');
  if (controller.text === 'traefik') addons.carryIngress(draft, controller, "Magnum's own Traefik");
  if (controller.text === 'nginx') addons.carryIngress(draft, controller, 'ingress-nginx');
  draft.report.drop(values.get('ingress_controller_role'), 'Nodes are chosen by ingress.group, not by a label');
  carryCloudController(source);
}

function carryCloudController({ draft, values }: Source): void {
  const [enabled, driver, csi] = [
    values.get('cloud_provider_enabled'),
    values.get('volume_driver'),
    values.get('cinder_csi_enabled'),
  ];
  if (enabled.toggle === false) return draft.report.note('carried', enabled, 'there is no cloud controller');
  const cinder = [csi, driver].filter(({ text }) => /^(cinder|true)$/i.test(text ?? ''));
  // Cinder's volumes need the controller.
  const wanted = enabled.toggle ? enabled : firstSet(...cinder);
  if (!wanted.isSet) return;
  const why = "the cloud controller's login is a new credential";
  const id = draft.variable('CLOUD_CONTROLLER_ID', 'the ID of an application credential for the cloud controller');
  const secret = draft.variable('CLOUD_CONTROLLER_SECRET', 'the secret of that credential');
  draft.set('openstack.controller.credentialId', id, wanted, why);
  draft.set('openstack.controller.credentialSecret', secret, wanted, why);
  for (const from of cinder.length > 0 ? cinder : [csi.isSet ? csi : wanted])
    draft.set('cloudProvider.openstack.cinder.enabled', `${cinder.length > 0}`, from);
  const octavia = values.get('octavia_enabled');
  draft.report.note(
    octavia.toggle ? 'carried' : 'changed',
    octavia,
    'the cloud controller gives Services Octavia load balancers',
  );
}
