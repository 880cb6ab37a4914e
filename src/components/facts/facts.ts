import { type Component, loopbackPort } from '../../render/component.ts';
import type { Part } from '../../render/desired.ts';
import { textFile } from '../../render/files.ts';
import { scriptPath, unitFile } from '../../render/unit-file.ts';
import { isNode } from '../../schema/roles.ts';
import factsScript from './facts.sh?raw';

export const FACTS = '/run/garboard-facts';
/** node-exporter is a pod, which serves these facts among its own. */
export const NODE_EXPORTER_PORT = 7449;

export const facts: Component = {
  docs: { hosts: 'Nodes, with `monitoring`', job: 'the ages of certificates and backups, for node-exporter' },
  runsOn: (host, site) => isNode(host) && site.monitoring !== undefined,
  files: renderFacts,
  unit: {
    name: 'garboard-facts',
    rollout: 'serial',
    probe: () => ({ kind: 'file', path: `${FACTS}/garboard.prom` }),
    metrics: () => ({ job: 'node', port: NODE_EXPORTER_PORT }),
  },
  ports: () => [loopbackPort('node-exporter', NODE_EXPORTER_PORT)],
};

function renderFacts(): Part {
  const script = textFile(scriptPath('garboard-facts'), factsScript, 0o755);
  const unit = unitFile('garboard-facts', {
    description: 'The ages of certificates and backups, for node-exporter',
    command: ['/bin/bash', script.path],
    service: ['RuntimeDirectory=garboard-facts'],
  });
  return { inputs: [unit, script] };
}
