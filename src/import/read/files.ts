import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../errors/error.ts';
import type { Place } from '../../errors/site-error.ts';
import { NOT_UTF8, readText } from '../../yaml/read-text.ts';
import { badSource } from '../core/bad-source.ts';
import type { Budget } from '../core/limits.ts';
import type { Report } from '../core/report.ts';

export interface Reading {
  budget: Budget;
  report: Report;
}

export interface FolderEntry {
  name: string;
  path: string;
  isFolder: boolean;
}

export async function readSource(file: string, { budget }: Reading): Promise<string> {
  const text = await readText(file);
  if (typeof text !== 'string') throw badSource(file, text.message, 'Check the path.');
  budget.spend('bytes', text.length, file);
  return text;
}

export function requireText(text: string, placeAt: (offset: number) => Place): void {
  const offset = text.search(NOT_UTF8);
  if (offset < 0) return;
  const fix = 'Save it as UTF-8, and check that it is the right file.';
  throw badSource(placeAt(offset), 'the file is not UTF-8 text', fix);
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

/** Sorted by name. Hidden entries and editors' backups are left out, and so are pipes and devices, which could block. */
export async function listFolder(folder: string, { budget }: Reading): Promise<FolderEntry[]> {
  const names = await readdir(folder).catch((error: unknown) => {
    throw badSource(folder, `the folder cannot be read: ${messageOf(error)}`, 'Check its permissions.');
  });
  budget.spend('files', names.length, folder);
  const entries: FolderEntry[] = [];
  for (const name of names.filter((each) => !/^\.|~$/.test(each)).sort()) {
    const path = join(folder, name);
    const kind = await stat(path).catch(() => undefined);
    if (!kind || kind.isFile() || kind.isDirectory()) entries.push({ name, path, isFolder: !!kind?.isDirectory() });
  }
  return entries;
}

/** The files that were named, and those under the named folders that match. Each comes once, whatever links to it. */
export async function filesUnder(paths: string[], wanted: RegExp, reading: Reading): Promise<string[]> {
  const seen = new Set<string>();
  const files: string[] = [];
  async function visit(path: string): Promise<void> {
    const real = await realpath(path).catch(() => path);
    if (seen.has(real)) return;
    seen.add(real);
    if (!(await isFolder(path))) return void files.push(path);
    for (const entry of await listFolder(path, reading)) {
      if (entry.isFolder || wanted.test(entry.name)) await visit(entry.path);
      else reading.report.add('dropped', { path: entry.path }, 'the file was not read');
    }
  }
  for (const path of paths) await visit(path);
  return files;
}
