import { basename } from 'node:path';
import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { PublicText } from '../util/secret.ts';
import { baseUrl, namespaceName } from './fields/address-fields.ts';
import { field } from './fields/field.ts';
import { manifestFile, valuesFile } from './fields/file-fields.ts';
import { secretField } from './fields/secret-fields.ts';
import { mapOf, setOf, toggle, word } from './fields/setting-fields.ts';
import { duration, filePath } from './fields/value-fields.ts';

// Helm's bound on the name of a release.
export const addonName = word(
  'the name of an add-on',
  /^[a-z0-9](?:[a-z0-9-]{0,51}[a-z0-9])?$/,
  'Use at most 53 small letters, digits and hyphens, with a letter or digit at each end.',
);

const chartName = word(
  'a chart',
  /^(?:oci:\/\/[\w[][\w.:[\]-]*(?:\/\w[\w.-]*)+|\w[\w.-]*)$/,
  'Write its name in the repository, or oci://host/path with no tag. A chart on this machine goes in path.',
);

const chartVersion = field({ title: 'version' }, (text) =>
  /^v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$/.test(text)
    ? text
    : new Diagnostic(
        'this is not an exact chart version',
        'Pin it, as in 1.2.3. A range could change between two runs.',
      ),
);

export const imageName = word(
  'the name of an image',
  /^\w[\w.:/-]*(?:@sha256:[\da-f]{64})?$/,
  'Write it as in registry.example.com/app:1.2.',
);

const valuePath = word(
  'a path of values',
  /^(?:\\\.|[\w/-])+(?:\.(?:\\\.|[\w/-])+)*$/,
  'Write it as in auth.password.',
);

export const valueMap = mapOf(
  'map of values',
  field({}, (key) => key),
  z.unknown().meta({ title: 'chart value' }),
  true,
);

/** What the user may say of any chart, be it a preset's. */
export const chartKeys = {
  repository: baseUrl
    .optional()
    .describe('The repository that has the chart. Its login and CA are under `registries`.'),
  version: chartVersion.optional().describe("The chart's version."),
  values: valueMap.optional().describe("The chart's values. They override `valuesFiles`, and the record holds them."),
  valuesFiles: z.array(valuesFile).optional().describe('Files of values. Later files override earlier ones.'),
  secretValues: mapOf('map of secrets', valuePath, secretField('ADDON_SECRET', { isPassword: true }), true)
    .optional()
    .describe('Values that are never shown or recorded, by a path such as `auth.password`.'),
  images: setOf(imageName)
    .unwrap()
    .optional()
    .describe('Images that `bundle` should include although no pod template names them.'),
  timeout: duration.optional().describe('How long it may take to be ready. By default, `timeouts.wait`.'),
};

const addon = z.strictObject({
  chart: chartName.optional().describe('Its name in `repository`, or `oci://host/path`. It needs `version`.'),
  path: filePath
    .transform((path) => new PublicText(`./${basename(path)}`, path))
    .optional()
    .describe('Instead of `chart`: a folder or an archive on this machine.'),
  manifests: z.array(manifestFile).min(1).optional().describe('Instead of a chart: files of Kubernetes objects.'),
  namespace: namespaceName.optional().describe("It is created if it does not exist. By default, the add-on's name."),
  needs: setOf(addonName).unwrap().optional().describe('Add-ons that must be ready first, and that are removed later.'),
  privileged: toggle.optional().describe('Labels its namespace so that Pod Security admits any pod.'),
  ...chartKeys,
});

export const addons = mapOf('map of add-ons', addonName, addon);

export type AddonEntry = z.output<typeof addon>;
export type ChartSettings = Pick<AddonEntry, keyof typeof chartKeys>;
