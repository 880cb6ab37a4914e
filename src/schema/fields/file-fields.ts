import { createPrivateKey, X509Certificate } from 'node:crypto';
import { basename } from 'node:path';
import { parseAllDocuments, parseDocument, type YAMLError } from 'yaml';
import * as z from 'zod';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { messageOf } from '../../errors/error.ts';
import { PublicText, Secret } from '../../util/secret.ts';
import { syntaxDiagnostics } from '../../yaml/parse-yaml.ts';
import { placeFinder } from '../../yaml/places.ts';
import { NOT_UTF8 } from '../../yaml/read-text.ts';
import { addIssue, MISSING } from './field.ts';
import { WrittenSecret } from './secret-fields.ts';

/** A file on the operator's machine, of which the site keeps the text. The record keeps only its name. */
function fileField<Kind extends Secret>(
  Text: new (...parts: ConstructorParameters<typeof Secret>) => Kind,
  read: (text: string) => string | Diagnostic,
): z.ZodType<Kind, string> {
  return z
    .unknown()
    .meta({ type: 'string', title: 'file' })
    .transform((input, context) => {
      if (typeof input === 'string') return new Text(input, undefined);
      if (!(input instanceof WrittenSecret)) return addIssue(context, MISSING);
      const text = input.value === undefined ? undefined : read(input.value);
      if (text instanceof Diagnostic) return addIssue(context, text);
      return new Text(`./${basename(input.source ?? '')}`, text, input.problems);
    }) as z.ZodType<Kind, string>;
}

export function certificatesIn(text: string): X509Certificate[] {
  const blocks = [...text.matchAll(/-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----/gs)];
  return blocks.map(([, body = '']) => new X509Certificate(Buffer.from(body, 'base64')));
}

// Only the certificates are kept, so a key that lies in the same file goes to no host.
export const certificatesFile = fileField(PublicText, (text) => {
  try {
    const pem = certificatesIn(text).join('');
    return pem || new Diagnostic('the file contains no certificate', 'Give a PEM file.');
  } catch {
    return new Diagnostic('a certificate in the file is damaged', 'Copy the file again.');
  }
}).transform((file) => {
  const [first] = certificatesIn(file.reveal() ?? '');
  return Object.assign(file, { expires: first && Date.parse(first.validTo) });
});

export const privateKeyFile = fileField(Secret, (text) => {
  try {
    return createPrivateKey(text).export({ type: 'pkcs8', format: 'pem' }).toString();
  } catch {
    return new Diagnostic('the file contains no private key that can be read', 'Give a PEM file with no passphrase.');
  }
});

function syntaxDiagnostic(errors: YAMLError[], text: string, noun: string): Diagnostic | undefined {
  const [first] = errors.length > 0 ? syntaxDiagnostics(errors, text) : [];
  if (!first) return undefined;
  const [offset, { message, fix }] = first;
  return new Diagnostic(`at line ${placeFinder('', text)(offset).line} of the ${noun}, ${message}`, fix);
}

export const auditPolicyFile = fileField(PublicText, (text) => {
  const document = parseDocument(text, { prettyErrors: false });
  const syntaxError = syntaxDiagnostic(document.errors, text, 'policy');
  if (syntaxError) return syntaxError;
  const isPolicy = document.get('apiVersion') === 'audit.k8s.io/v1' && document.get('kind') === 'Policy';
  return isPolicy && document.hasIn(['rules', 0])
    ? text
    : new Diagnostic(
        'the file is not an audit policy',
        'It needs apiVersion: audit.k8s.io/v1, kind: Policy and rules.',
      );
});

const asText = (text: string): string | Diagnostic =>
  NOT_UTF8.test(text) ? new Diagnostic('the file is not UTF-8 text', 'Save it as UTF-8.') : text;

/** It may be empty. */
export const anyTextFile = fileField(Secret, asText);

export const secretFile = fileField(Secret, (text) =>
  text.trim() === '' ? new Diagnostic('the file is empty', 'Check what wrote it, or remove the key.') : asText(text),
);

// The kubelet only logs a manifest that it cannot use, so this is the one chance to say so.
export const podFile = fileField(PublicText, (text) => {
  const document = parseDocument(text, { prettyErrors: false });
  const isPod = document.get('apiVersion') === 'v1' && document.get('kind') === 'Pod';
  const isComplete = document.hasIn(['metadata', 'name']) && document.hasIn(['spec', 'containers', 0, 'image']);
  const noPod = new Diagnostic(
    'the file is not the manifest of one pod',
    'It needs apiVersion: v1, kind: Pod, a name and containers.',
  );
  return syntaxDiagnostic(document.errors, text, 'manifest') ?? (isPod && isComplete ? asText(text) : noPod);
});

/** Helm reads YAML 1.1, where `on` is a switch. */
const HELM_YAML = { version: '1.1', prettyErrors: false } as const;

/** `check` gets each document that is not empty. */
function yamlFile(check: (document: unknown, number: number) => Diagnostic | undefined): z.ZodType<Secret, string> {
  return fileField(Secret, (text) => {
    for (const [index, document] of parseAllDocuments(text, HELM_YAML).entries()) {
      const syntaxError = syntaxDiagnostic(document.errors, text, 'file');
      if (syntaxError) return syntaxError;
      let data: unknown;
      try {
        data = document.toJS();
      } catch (error) {
        return new Diagnostic(`the file cannot be read: ${messageOf(error)}`, 'Replace its aliases with their values.');
      }
      const diagnostic = data === null ? undefined : check(data, index + 1);
      if (diagnostic) return diagnostic;
    }
    return text;
  });
}

export const valuesFile = yamlFile((document, number) =>
  number === 1 && z.record(z.string(), z.unknown()).safeParse(document).success
    ? undefined
    : new Diagnostic('the file is not one map of values', 'Give a values file, as for helm install -f.'),
);

const objectSchema = z.object({ apiVersion: z.string(), kind: z.string(), metadata: z.object({ name: z.string() }) });

export const manifestFile = yamlFile((document, number) =>
  objectSchema.safeParse(document).success
    ? undefined
    : new Diagnostic(
        `document ${number} of the file is not a Kubernetes object`,
        'Each needs apiVersion, kind and metadata.name. Write the items of a List as documents.',
      ),
);
