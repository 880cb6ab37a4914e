import type * as z from 'zod';
import type { siteSchema } from './site-schema.ts';

/** A site after layering and defaults. Hosts are sorted by name, paths are absolute and timeouts are in seconds. */
export type Site = z.output<typeof siteSchema>;
export type SiteHost = Site['hosts'][number];
export type ComponentName = keyof Site['components'];
