import type { Variables } from '../ansible/cluster.ts';
import type { Setting } from '../core/setting.ts';
import * as addons from '../map/addons.ts';
import { type Draft, defaultOf } from '../write/draft.ts';

export function carryAddons(draft: Draft, variables: Variables): void {
  addons.carryMetricsServer(draft, variables('metrics_server_enabled'));
  addons.carrySwitch(draft, 'dashboard', variables('dashboard_enabled'), addons.HEADLAMP);
  if (addons.carrySwitch(draft, 'storage.local', variables('local_path_provisioner_enabled'), addons.NODE_LOCAL)) {
    draft.carry('storage.local.default', variables('local_path_provisioner_is_default_storageclass'));
    draft.set('storage.local.default', 'true', defaultOf('Kubespray'));
  }
  const nginx = variables('ingress_nginx_enabled');
  if (nginx.toggle) addons.carryIngress(draft, nginx, 'ingress-nginx');
  else addons.carrySwitch(draft, 'ingress', nginx);
  addons.carryCloudProvider(draft, variables('cloud_provider'));
  carryMetalLb(draft, variables);
  for (const name of ['coredns_external_zones', 'nodelocaldns_external_zones'])
    for (const block of variables(name).items()) carryZones(draft, block);
}

/** garboard announces addresses on the Nodes' link, as MetalLB's layer 2 does, and hands out all that it has. */
function carryMetalLb(draft: Draft, variables: Variables): void {
  const enabled = variables('metallb_enabled');
  if (!enabled.toggle) return void addons.carrySwitch(draft, 'loadBalancer', enabled);
  const [config, protocol] = [variables('metallb_config'), variables('metallb_protocol')];
  const announced = config.get('layer2').items();
  const ranges = protocol.text === 'bgp' ? [] : variables('metallb_ip_range').words();
  for (const [name, pool] of config.get('address_pools').entries()) {
    const mention = announced.find(({ text }) => text === name);
    if (mention && pool.get('auto_assign').toggle !== false) {
      ranges.push(...pool.get('ip_range').words());
      for (const each of [mention, pool.get('auto_assign')]) each.settle();
    } else draft.report.drop(pool, 'loadBalancer has no BGP, and no pool that is used only on request');
  }
  if (ranges.length === 0) return draft.report.drop(enabled, 'it has no layer 2 pool for loadBalancer.addresses');
  const why = 'choose other addresses while the old cluster still uses these';
  for (const range of ranges) if (range.text) draft.append('loadBalancer.addresses', range.text, range, why);
  draft.report.add('changed', enabled, "garboard's own load balancer replaces MetalLB", 'loadBalancer');
  if (protocol.text === 'layer2') protocol.settle();
}

function carryZones(draft: Draft, block: Setting): void {
  const servers = block.get('nameservers').words();
  for (const zone of block.get('zones').words()) {
    if (!zone.text || servers.length === 0) continue;
    const target = ['dns', 'stubDomains', zone.text.replace(/\.?(:53)?$/, '')];
    draft.carryEach(target, servers);
    zone.settle();
  }
}
