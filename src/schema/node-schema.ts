import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { quoted } from '../util/words.ts';
import { groupName, LABELS } from './fields/address-fields.ts';
import { choice, type Field, field, verbatimField } from './fields/field.ts';
import { cores, line, mapOf, setOf, size, wholeNumber } from './fields/setting-fields.ts';
import { runtimeSettings, systemSettings } from './host-settings-schema.ts';

const NAME = /^[a-z0-9](?:[\w.-]{0,61}[a-z0-9])?$/i;
const NAME_RULE = 'at most 63 letters, digits and . _ -, with a letter or digit at each end';
const EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'];
const ROLE_KEY = /^node-role\.kubernetes\.io\/(control-plane|worker)$/;
const KUBELETS_KEY = /^(beta\.)?kubernetes\.io\/(hostname|arch|os)$/;
const RESTRICTED_KEY = /(^|\.)(kubernetes|k8s)\.io\//;
const OPEN_TO_KUBELETS = /(^|\.)(kubelet|node)\.kubernetes\.io\/|^topology\.kubernetes\.io\/(zone|region)$/;

function readKey(key: string): string | Diagnostic {
  const [, prefix, name = ''] = /^(?:(.*)\/)?(.*)$/s.exec(key) ?? [];
  if (!NAME.test(name) || (prefix !== undefined && (prefix.length > 253 || !LABELS.test(prefix))))
    return new Diagnostic(`${quoted(key)} is not a valid key`, `After any example.com/, use ${NAME_RULE}.`);
  return ROLE_KEY.test(key) ? new Diagnostic(`garboard sets ${key} from the host's roles`, 'Remove it.') : key;
}

const readValue = (text: string): string | Diagnostic =>
  text === '' || NAME.test(text) ? text : new Diagnostic(`${quoted(text)} is not a valid value`, `Use ${NAME_RULE}.`);

function labelKey(isStatic: boolean): Field<string> {
  return field({}, (key) => {
    if (KUBELETS_KEY.test(key)) return new Diagnostic(`the kubelet sets ${key}`, 'Remove it.');
    if (isStatic && RESTRICTED_KEY.test(key) && !OPEN_TO_KUBELETS.test(key))
      return new Diagnostic(`a kubelet may not give itself the label ${quoted(key)}`, 'Move it to labels.');
    return readKey(key);
  });
}

export const labelValue = verbatimField({ type: ['string', 'number', 'boolean'] }, (text) => readValue(text.trim()));

const taint = field({ title: '`key=value:Effect`' }, (text) => {
  const [, key = '', value = '', written = ''] = /^([^=:]*)(?:=([^:]*))?:(.*)$/s.exec(text) ?? [];
  const effect = EFFECTS.find((each) => each.toLowerCase() === written.trim().toLowerCase());
  if (!effect) {
    const fix = `Write it as in tier=infra:NoSchedule. The effect is one of ${EFFECTS.join(', ')}.`;
    return new Diagnostic(`${quoted(text)} is not a taint`, fix);
  }
  if (/^node\.(cloudprovider\.)?kubernetes\.io\//.test(key))
    return new Diagnostic(`Kubernetes adds and removes the taint ${quoted(key)} by itself`, 'Use a key of your own.');
  const wrong = [readKey(key.trim()), readValue(value.trim())].find((part) => part instanceof Diagnostic);
  return wrong ?? `${key.trim()}${value.trim() && `=${value.trim()}`}:${effect}`;
});

const reservation = (who: string): z.ZodOptional<z.ZodType<{ cpu?: number; memory?: number }, object>> =>
  z
    .strictObject({
      cpu: cores.optional().describe(`CPU that is reserved for ${who}, and not available to pods.`),
      memory: size('1Mi').optional().describe('The same for memory.'),
    })
    .optional();

/** The loader gives every scalar in it as text, and the field that is edited decides its type. */
const anyValue = z.unknown().meta({ title: 'any value' });

const edit = z.strictObject({
  key: line.describe('A path, as in `a.b[0].c`. Write a dot within a name as `\\.`.'),
  value: anyValue.optional().describe('Needed unless `state` is `absent`.'),
  action: choice('action', ['set', 'append', 'update'])
    .prefault('set')
    .describe('`append` adds an item to a list. `update` merges into a map, or puts an item in a list.'),
  index: wholeNumber(-999, 999).optional().describe('For `update` of a list: the item to replace.'),
  current: anyValue.optional().describe('For `update` of a list: the value to replace.'),
  state: choice('state', ['present', 'absent']).prefault('present').describe('`absent` deletes the key or item.'),
});

/** What `nodes`, a group and a host may each say of a Node. */
export const nodeLayer = z.strictObject({
  labels: mapOf('map of labels', labelKey(false), labelValue, true).optional().describe('Set through the API.'),
  staticLabels: mapOf('map of labels', labelKey(true), labelValue, true)
    .optional()
    .describe('On the Node from its registration. A change restarts the kubelet.'),
  taints: setOf(taint)
    .unwrap()
    .optional()
    .describe('On the Node from its registration. A change restarts the kubelet.'),
  reserved: z.strictObject({ kube: reservation('Kubernetes'), system: reservation('the system') }).optional(),
  edits: z.array(edit).optional().describe("Changes to the kubelet's configuration, made in order."),
  ...systemSettings,
  ...runtimeSettings,
});

export type NodeLayer = z.output<typeof nodeLayer>;
export type Edit = z.output<typeof edit>;

export const groups = mapOf('map of groups', groupName, nodeLayer);
