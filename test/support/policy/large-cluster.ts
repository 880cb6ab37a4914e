import { policyRules } from '../../../src/daemon/policy/rules.ts';
import { inputsOf } from './inputs.ts';

// Prints how long the rules of one Node take, for 1,000 policies and 10,000 dual-stack pods on 100 Nodes. The argument is the
// number of namespaces that they are spread over.

const spread = Number(process.argv[2]);
const namespaceOf = (app: number) => `n${app % spread}`;
const app = (index: number) => ({ matchLabels: { app: `a${index % 1000}` } });

const namespaces = Object.fromEntries(
  Array.from({ length: spread }, (_, index) => [`n${index}`, { team: `t${index % 10}` }]),
);
const pods = Array.from({ length: 10_000 }, (_, index) => {
  const [node, slot, own] = [Math.floor(index / 100), (index % 100) + 2, (index * 7) % 1000];
  return {
    name: `p${index}`,
    namespace: namespaceOf(own),
    node: `w${node}`,
    labels: { app: `a${own}`, tier: `t${own % 3}` },
    addresses: [`10.244.${node}.${slot}`, `fd00:${node + 1}::${slot}`],
    ports: [{ name: 'web', protocol: 'TCP', containerPort: 8000 + (own % 5) }],
  };
});
const policies = Array.from({ length: 1000 }, (_, index) => ({
  metadata: { name: `p${index}`, namespace: namespaceOf(index) },
  spec: {
    podSelector: app(index),
    policyTypes: ['Ingress', 'Egress'],
    ingress: [
      { from: [{ namespaceSelector: { matchLabels: { team: `t${index % 10}` } } }], ports: [{ port: 'web' }] },
      { from: [{ namespaceSelector: {}, podSelector: app(index + 1) }] },
    ],
    egress: [
      {
        to: [
          {
            namespaceSelector: {},
            podSelector: { matchExpressions: [{ key: 'tier', operator: 'In', values: [`t${index % 3}`] }] },
          },
        ],
        ports: [{ port: 'web' }, { protocol: 'UDP', port: 53 }],
      },
      {
        to: [{ ipBlock: { cidr: '0.0.0.0/0', except: [`10.${index % 200}.0.0/16`] } }],
        ports: [{ port: 400, endPort: 500 }],
      },
    ],
  },
}));

const inputs = inputsOf({ namespaces, pods, policies }, 'w0', ['10.244.0.0/24', 'fd00:1::/64']);
const started = performance.now();
const rules = policyRules(inputs);
console.log(JSON.stringify({ seconds: (performance.now() - started) / 1000, rules }));
