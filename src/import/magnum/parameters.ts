import { mapOf } from '../core/data.ts';
import type { Report } from '../core/report.ts';
import { type Setting, UNSET } from '../core/setting.ts';
import type { Documents } from './documents.ts';
import { PARAMETER_OF, reasonToDrop } from './names.ts';

/** What the client prints about a cluster or template that is no setting of it. */
const BOOKKEEPING =
  /^(uuid|links|public|hidden|tags|driver|schemaErrors|(project|user|stack|cluster|cluster_template)_id|(created|updated)_at|(health_)?status(_reason)?|labels_\w+|container_version|create_timeout)$/;

/** One value for each of Heat's parameters, whichever document and spelling it comes from. */
export class Parameters {
  readonly #values = new Map<string, Setting>();

  constructor({ environments, parameters, cluster, template }: Documents, report: Report) {
    const printed = [cluster, template].flatMap((each) => each ?? []);
    // A cluster starts with its template's labels, or with its own in their place.
    const [labels, ...unused] = printed.map((each) => each.get('labels')).filter(({ data }) => mapOf(data));
    const layers = [
      ...environments.map((each) => each.get('parameters')),
      ...parameters,
      ...environments.map((each) => each.get('parameter_defaults')),
      ...printed,
      labels ?? UNSET,
    ];
    for (const each of unused) report.drop(each, "the cluster's labels take precedence");
    for (const layer of layers) {
      const isPrinted = printed.includes(layer);
      for (const [written, setting] of layer.entries()) {
        if (isPrinted && BOOKKEEPING.test(written))
          report.drop(setting, "it is Magnum's internal state, not a setting");
        else if (setting.isSet && !(isPrinted && /^(name|labels)$/.test(written)))
          this.#add(PARAMETER_OF.get(written) ?? written, setting, report);
      }
    }
    report.beforeClosing(() => {
      for (const [name, setting] of this.#values) report.drop(setting, reasonToDrop(name));
    });
  }

  get(name: string): Setting {
    return this.#values.get(name) ?? UNSET;
  }

  #add(name: string, setting: Setting, report: Report): void {
    const first = this.#values.get(name);
    if (!first) return void this.#values.set(name, setting);
    report.drop(setting, `${first.path} in ${first.place?.file} takes precedence`);
  }
}
