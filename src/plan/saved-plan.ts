import { scrypt } from '@noble/hashes/scrypt.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import * as z from 'zod';
import { settingsOf } from '../cluster/settings.ts';
import type { Site } from '../schema/site.ts';
import { digestOf } from '../util/digest.ts';
import { PublicText, secretsIn } from '../util/secret.ts';
import { needsApproval } from './actions.ts';
import { fileChangesOf, objectChangesOf, type Refusal, type Step } from './core/step.ts';
import { baseId, type Plan } from './forecast.ts';

/** It holds digests and summaries only: no file content, and so no secret. */
export const savedPlanSchema = z.object({
  version: z.literal(1),
  site: z.string(),
  siteDigest: z.string(),
  /** Absent if the site has no secret. */
  secretsDigest: z.string().optional(),
  cluster: z.string().nullable(),
  allow: z.array(z.string()),
  limit: z.array(z.string()).optional(),
  steps: z.array(z.object({ id: z.string(), summary: z.string(), digest: z.string() })),
});

export type SavedPlan = z.infer<typeof savedPlanSchema>;

export function savePlan(site: Site, plan: Plan, { allow, limit }: Pick<SavedPlan, 'allow' | 'limit'>): SavedPlan {
  const steps = plan.steps.map((step) => ({ id: step.id, summary: step.summary, digest: digestOfStep(step) }));
  const digests = { siteDigest: digestOfSite(site), secretsDigest: digestOfSecrets(site, plan.cluster) };
  return { version: 1, site: site.name, ...digests, cluster: plan.cluster, allow, limit, steps };
}

export function whySiteMoved(saved: SavedPlan, site: Site): Refusal | undefined {
  const since = 'has changed since the plan was saved, or another release of garboard saved it';
  if (saved.siteDigest !== digestOfSite(site)) return stale(`the site file ${since}`);
  return saved.secretsDigest === digestOfSecrets(site, saved.cluster)
    ? undefined
    : stale(`a secret, or a file that the site file refers to, ${since}`);
}

/** Less to do than was reviewed is fine. Anything more, or different, is not. */
export function whyClusterMoved(saved: SavedPlan, plan: Plan): Refusal | undefined {
  if (saved.cluster !== null && saved.cluster !== plan.cluster) return stale('the plan was saved for another cluster');
  const reviewed = new Set(saved.steps.map(({ id, digest }) => `${baseId(id)} ${digest}`));
  const extra = plan.steps.filter(
    (step) => needsApproval(step) && !reviewed.has(`${baseId(step.id)} ${digestOfStep(step)}`),
  );
  return extra.length === 0
    ? undefined
    : stale(`the cluster has changed since the plan was saved, and now needs ${extra.map(({ id }) => id).join(', ')}`);
}

const stale = (message: string): Refusal => ({ code: 'stale-plan', message, fix: 'Save a new plan, and review it.' });

/** The way to the hosts differs between the machine that plans and the one that applies. */
function digestOfSite(site: Site): string {
  const { versions, artifacts, hosts, upgrade, pki } = site;
  const machines = hosts.map(({ ssh: _ssh, ...host }) => host);
  const upkeep = [upgrade, pki.certificateLifetime];
  return digestOf(JSON.stringify([settingsOf(site), versions, artifacts.source, machines, upkeep]));
}

/** One salted and slow digest of them all, so that a saved plan is of little use for guessing a password. */
function digestOfSecrets(site: Site, cluster: string | null): string | undefined {
  const secrets = secretsIn([settingsOf(site), site.hosts]);
  // The steps' digests cover public text, and a chart's path differs between machines.
  const values = secrets.flatMap(([, secret]) => (secret instanceof PublicText ? [] : [secret.reveal()]));
  if (values.length === 0) return undefined;
  const salt = `${cluster} ${digestOfSite(site)}`;
  return bytesToHex(scrypt(JSON.stringify(values), salt, { N: 2 ** 16, r: 8, p: 1, dkLen: 32 }));
}

function digestOfStep(step: Step): string {
  const files = fileChangesOf(step).map(({ file: { path, content }, reason, before }) => [
    path,
    content.kind === 'secret-text' ? content.kind : content,
    reason,
    before,
  ]);
  return digestOf(JSON.stringify([files, step.allow, ...objectChangesOf(step)]));
}
