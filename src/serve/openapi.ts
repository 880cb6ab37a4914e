import { RELEASE } from '../util/release.ts';
import { ARCHITECTURES, SOFTWARE, SOFTWARE_FILES } from '../versions/software.ts';

const TEXT = { type: 'string' };
const STATUS = { 'application/json': { schema: { $ref: '#/components/schemas/Status' } } };

const ERRORS = {
  400: 'A parameter or the body is not valid',
  401: 'No token or certificate, or one that is not valid',
  403: 'The caller may not do this',
  404: 'The resource was not found',
  409: 'It conflicts with the site file or the cluster',
  413: 'The body is larger than 1 MiB',
  429: 'Too many requests',
  503: 'The cluster or Keystone is unreachable',
};

const errors = (...codes: (keyof typeof ERRORS)[]): object =>
  Object.fromEntries(
    [...codes, ...([400, 401, 403, 429, 503] as const)].map((code) => [
      code,
      { description: ERRORS[code], content: STATUS },
    ]),
  );

const query = (name: string, description: string, schema: object = TEXT, required = false): object => ({
  name,
  in: 'query',
  description,
  required,
  schema,
});

const inPath = (name: string, schema: object = TEXT): object => ({ name, in: 'path', required: true, schema });

const open = (summary: string, code: number): object => ({
  get: { summary, security: [], responses: { [code]: { description: summary } } },
});

const joinScripts = {
  summary: 'A script with which a worker joins, valid for one hour and only at its address',
  parameters: [
    query('hostname', "The Node's name", TEXT, true),
    query('ip', 'The address at which the other hosts reach it', TEXT, true),
    query('external_ip', 'The address of its own line in /etc/hosts'),
    query('domain', 'Follows its name in /etc/hosts', { ...TEXT, default: 'local' }),
    query('labels.static', 'key=value, on the Node from its registration', { type: 'array', items: TEXT }),
    query('labels.dynamic', 'key=value, set through the API', { type: 'array', items: TEXT }),
    query('leave_kubectl', 'Installs kubectl, with no credential', { type: 'boolean', default: false }),
    query('design_ref', 'Ignored, and never fetched'),
  ],
  responses: {
    200: { description: 'The script', content: { 'text/x-shellscript': { schema: TEXT } } },
    ...errors(409),
  },
};

const artifacts = {
  summary: 'A binary or an image, in the version that the cluster runs',
  description: SOFTWARE.map((component) => `${component}: ${SOFTWARE_FILES[component].join(', ')}`).join('. '),
  parameters: [
    inPath('component', { enum: SOFTWARE }),
    inPath('file'),
    query('arch', 'The CPU architecture', { enum: ARCHITECTURES, default: 'amd64' }),
  ],
  responses: {
    200: {
      description: 'The file',
      headers: { 'X-Checksum-Sha256': { schema: TEXT } },
      content: { 'application/octet-stream': {} },
    },
    ...errors(404),
  },
};

const nodeLabels = {
  summary: "Replaces a Node's labels. Kubernetes labels, labels from the site file and static labels are kept",
  parameters: [inPath('node')],
  requestBody: {
    required: true,
    content: { 'application/json': { schema: { type: 'object', additionalProperties: { type: ['string', 'null'] } } } },
  },
  responses: { 200: { description: 'The labels were set', content: STATUS }, ...errors(404, 409, 413) },
};

const validateDesign = {
  summary: 'Checks a site file. It reads no other file, and no variable',
  requestBody: { required: true, content: { 'application/yaml': {}, 'application/json': {} } },
  responses: { 200: { description: 'It is valid', content: STATUS }, ...errors(413) },
};

const status = {
  type: 'object',
  required: ['kind', 'apiVersion', 'metadata', 'status', 'message', 'reason', 'details', 'code'],
  properties: {
    kind: TEXT,
    apiVersion: TEXT,
    metadata: { type: 'object' },
    status: { enum: ['Success', 'Failure'] },
    message: TEXT,
    reason: TEXT,
    details: {
      type: 'object',
      properties: {
        errorType: TEXT,
        errorCount: { type: 'integer' },
        messageList: { type: 'array', items: { properties: { message: TEXT, error: { type: 'boolean' } } } },
      },
    },
    code: { type: 'integer' },
    retry: { type: 'boolean' },
  },
};

export const OPENAPI = {
  openapi: '3.1.0',
  info: { title: 'garboard serve', version: RELEASE },
  security: [{ token: [] }, { bearer: [] }, { certificate: [] }],
  paths: {
    '/versions': open('The versions of this API', 200),
    '/api/v1.0/health': open('The service is running', 204),
    '/api/v1.0/openapi.json': open('This document', 200),
    '/api/v1.0/join-scripts': { get: joinScripts },
    '/api/v1.0/artifacts/{component}/{file}': { get: artifacts },
    '/api/v1.0/node-labels/{node}': { put: nodeLabels },
    '/api/v1.0/validatedesign': { post: validateDesign },
  },
  components: {
    schemas: { Status: status },
    securitySchemes: {
      token: { type: 'apiKey', in: 'header', name: 'X-Auth-Token', description: "Keystone's token, or a host's" },
      bearer: { type: 'http', scheme: 'bearer' },
      certificate: { type: 'mutualTLS' },
    },
  },
};
