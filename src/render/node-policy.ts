import type { KubeObject } from '../cluster/observed.ts';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const NODE_POLICY = 'garboard-known-nodes';
// A CEL expression holds at most 100,000 characters.
const NAMES_PER_LIST = 1000;

/** A certificate cannot be revoked, so this is what keeps a removed host from registering again. */
export function renderNodePolicy(nodeNames: string[]): KubeObject[] {
  const variables = Array.from({ length: Math.ceil(nodeNames.length / NAMES_PER_LIST) }, (_, index) => ({
    name: `names${index}`,
    expression: JSON.stringify(nodeNames.slice(index * NAMES_PER_LIST, (index + 1) * NAMES_PER_LIST)),
  }));
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['nodes'] }],
    },
    matchConditions: [{ name: 'from-a-kubelet', expression: '"system:nodes" in request.userInfo.groups' }],
    variables,
    validations: [
      {
        expression: variables.map(({ name }) => `object.metadata.name in variables.${name}`).join(' || '),
        message: 'this host is not in the site file; list it there and run garboard apply',
      },
    ],
  };
  const metadata = { name: NODE_POLICY };
  return [
    { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: NODE_POLICY, validationActions: ['Deny'] },
    },
  ];
}

/** The names in a policy that `renderNodePolicy` made. */
export function admittedNodes(objects: Record<string, KubeObject>): string[] {
  const spec = objects[`ValidatingAdmissionPolicy/${NODE_POLICY}`]?.spec as { variables?: { expression: string }[] };
  return (spec?.variables ?? []).flatMap(({ expression }) => expression.match(/[^"[\],\s]+/g) ?? []);
}
