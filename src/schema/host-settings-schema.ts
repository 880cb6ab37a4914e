import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { PublicText } from '../util/secret.ts';
import { quoted } from '../util/words.ts';
import { valueMap } from './addon-schema.ts';
import { namespaceName } from './fields/address-fields.ts';
import { field } from './fields/field.ts';
import { anyTextFile, podFile } from './fields/file-fields.ts';
import { hostPath, line, mapOf, setOf, toggle, word } from './fields/setting-fields.ts';
import { duration } from './fields/value-fields.ts';

const sysctlName = word(
  'the name of a sysctl',
  /^[a-z]\w*(?:(?:\.[\w:@+-]+)+|(?:\/[\w:@+-][\w.:@+-]*)+)$/,
  'Write it as in net.core.somaxconn. If a part has a dot, put slashes between all parts.',
);

const moduleName = word('the name of a kernel module', /^\w[\w-]{0,55}$/, 'Write it as in nvme_tcp.');

// To apt, a name that ends in a hyphen means that the package is to be removed.
const packageName = word(
  'the name of a package',
  /^[a-z0-9][\w.+-]*[\w+]$/i,
  'Write it as in open-iscsi, with no version.',
);

const osPackage = z
  .strictObject({
    name: packageName.optional().describe('Its name, where neither of the next two applies.'),
    apt: packageName.optional().describe('Its name on Debian and Ubuntu.'),
    dnf: packageName.optional().describe('Its name in the RHEL family.'),
  })
  .meta({ shorthand: 'name' });

const mode = field({ title: 'octal mode', type: ['string', 'integer'] }, (text) => {
  const [, digits] = /^(?:0o?)?([1-7][0-7]{2})$/.exec(text) ?? [];
  return digits ?? new Diagnostic(`${quoted(text)} is not a mode`, 'Write three octal digits, as in 644.');
});

const unitName = field({}, (text) =>
  /^\w[\w:.@-]{0,200}$/.test(text)
    ? text.replace(/\.service$/, '')
    : new Diagnostic(`${quoted(text)} is not the name of a unit`, 'Write it as in multipathd.'),
);

const hostFile = z
  .strictObject({
    source: anyTextFile.describe('The file on this machine.'),
    mode: mode.optional().describe('By default 644, or 600 for a secret. The owner is root.'),
    secret: toggle.optional().describe('With `true`, no plan or diagnosis shows its content.'),
    restart: setOf(unitName).unwrap().optional().describe('Units to restart when it changes.'),
  })
  .meta({ shorthand: 'source' })
  .transform((file) => {
    const { reference, problems } = file.source;
    return file.secret ? file : { ...file, source: new PublicText(reference, file.source.reveal(), problems) };
  });

const runtime = z.strictObject({
  binary: hostPath.optional().describe("A program that takes runc's arguments."),
  type: word('a runtime type', /^[a-z0-9]+(?:\.[a-z0-9-]+){2,}$/, 'Write it as in io.containerd.kata.v2.')
    .optional()
    .describe('For a runtime with a shim of its own, as in `io.containerd.runsc.v1`.'),
  options: valueMap.optional().describe("The runtime's `options` in containerd's configuration."),
});

const command = field({}, (text) =>
  text.includes('\0') ? new Diagnostic('the command contains a NUL character', 'Remove it.') : text,
);

const hooks = z.strictObject({
  beforeDrain: z.array(command).optional().describe('Commands that must succeed before the Node is drained.'),
  beforeReturn: z.array(command).optional().describe('The same, before a drained Node is uncordoned.'),
  timeout: duration.optional().describe('For how long a command is tried again. By default, `timeouts.wait`.'),
});

/** What any host may have. */
export const systemSettings = {
  sysctls: mapOf('map of sysctls', sysctlName, line, true).optional().describe('Kernel settings.'),
  modules: setOf(moduleName).unwrap().optional().describe('Kernel modules to load.'),
  packages: z.array(osPackage).optional().describe('OS packages. Each is a name, or a map.'),
  files: mapOf('map of files', hostPath, hostFile, true)
    .optional()
    .describe('By their path on the host. Each is a file on this machine, or a map.'),
};

/** What only a Node has. */
export const runtimeSettings = {
  runtimes: mapOf('map of runtimes', namespaceName, runtime)
    .optional()
    .describe('Further container runtimes, each with a RuntimeClass of its name.'),
  containerd: valueMap.optional().describe("Merged into containerd's configuration."),
  staticPods: mapOf('map of manifests', namespaceName, podFile)
    .optional()
    .describe('Files with the manifest of a pod, which the kubelet runs by itself.'),
  hooks: hooks.optional(),
};
