import type { CertificateSpec } from '../../../src/cluster/keys.ts';
import type { DesiredFile, DesiredHost, FileContent, UnitPart } from '../../../src/render/desired.ts';
import { toYaml } from '../../../src/render/files.ts';

function certificateText({ authority, commonName, group, usages, names }: CertificateSpec) {
  const subject = `${group ? `O=${group} ` : ''}CN=${commonName}`;
  return `${subject}, for ${usages.join(' and ')}, from the ${authority} CA${names ? `\nnames: ${names.join(' ')}` : ''}`;
}

function contentText(content: FileContent) {
  switch (content.kind) {
    case 'text':
    case 'secret-text':
      return content.text.trimEnd().replace(/^/gm, '| ').replace(/ $/gm, '');
    case 'link':
      return `link to ${content.target}`;
    case 'artifact':
      return `${content.ref.file} of ${content.ref.component} ${content.ref.version} for ${content.ref.arch}`;
    case 'cluster-key':
      return 'authority' in content ? `${content.item} of ${content.authority}` : content.item;
    case 'certificate':
      return certificateText(content.spec);
    case 'pem':
      return `${certificateText(content.spec)}\nwith its key`;
    case 'private-key':
      return `key of CN=${content.spec.commonName}`;
    case 'kubeconfig':
      return `kubeconfig for ${content.cluster} at ${content.server}\n${certificateText(content.spec)}`;
  }
}

function fileText({ path, mode, content }: DesiredFile) {
  // The label is kept as the golden files have it. Each script lies in its component's folder.
  const body = path.endsWith('.sh') ? `the text of src/render/scripts/${path.split('/').at(-1)}` : contentText(content);
  return `${mode.toString(8)} ${path}\n${body.replace(/^/gm, '    ')}`;
}

export function partText({ unit, inputs, extras = [], reloads = [] }: UnitPart) {
  return [
    ...(unit ? [`## Read by ${unit}`, ...inputs.map(fileText)] : []),
    ...(reloads.length > 0 ? ['## Taken up without a restart', ...reloads] : []),
    ...(extras.length > 0 ? ['## Read by no unit', ...extras.map(fileText)] : []),
    '',
  ].join('\n');
}

export function hostText({ files, units, images }: DesiredHost) {
  return [
    '## Units, with the inputs that a failed change puts back',
    ...units.flatMap(({ name, ownInputs }) => [name, ...ownInputs.map((path) => `    ${path}`)]),
    '## Images',
    ...images.map(({ name, archive }) => `${name} from ${archive}`),
    '## Files',
    ...[...files.values()].map(({ path, mode }) => `${mode.toString(8)} ${path}`),
    '',
  ].join('\n');
}

export const objectsText = (objects: object[]) => objects.map(toYaml).join('---\n');
