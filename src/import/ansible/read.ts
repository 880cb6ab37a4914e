import { basename, dirname, extname, join } from 'node:path';
import { remembered } from '../../util/memo.ts';
import { badSource } from '../core/bad-source.ts';
import { type Data, dataAt } from '../core/data.ts';
import { filesUnder, isFolder, listFolder, type Reading, readSource } from '../read/files.ts';
import { readYaml } from '../read/yaml.ts';
import { readIni } from './ini.ts';
import { Inventory, type Vars } from './inventory.ts';
import { isInventory, readStructured, varsOf } from './structured.ts';

/** What `group_vars` and `host_vars` in one folder hold, by the name of the group or host. */
export interface VarsFolder {
  groups: Map<string, Vars>;
  hosts: Map<string, Vars>;
}

export interface AnsibleFiles {
  inventory: Inventory;
  /** Later ones win. */
  folders: VarsFolder[];
  /** Files of variables, as `-e @FILE` gives them. They win over all else. */
  extra: Vars;
}

const VARS_ENDINGS = ['', '.yml', '.yaml', '.json'];
const NO_INVENTORY =
  /\.(py[co]?|sh|swp|bak|rpm|md|txt|rst|orig|cfg|retry|conf|pem|crt|key|pub|j2|log|tf|tfvars|tfstate|backup|hcl|toml)$|^(readme|license|makefile|vagrantfile)/i;
const DYNAMIC_FIX =
  'garboard does not run scripts or plugins. Import the output of: ansible-inventory -i FILE --list > inventory.json';

export async function readAnsible(paths: string[], reading: Reading): Promise<AnsibleFiles> {
  const files: AnsibleFiles = { inventory: new Inventory(reading.budget), folders: [], extra: new Map() };
  const bases = new Set<string>();
  for (const path of paths) {
    const isWhole = await isFolder(path);
    const withHosts: string[] = [];
    for (const file of isWhole ? await filesIn(path, reading) : [path]) {
      const before = files.inventory.hosts.size;
      if (await readFile(file, files, reading)) bases.add(join(isWhole ? path : dirname(path), '.'));
      if (files.inventory.hosts.size > before) withHosts.push(file);
    }
    requireOneInventory(path, withHosts, files.inventory);
  }
  const { inventory } = files;
  inventory.close({ file: paths[0] ?? '', line: 1, column: 1 });
  for (const base of bases) {
    files.folders.push({
      groups: await readVarsFolder(join(base, 'group_vars'), inventory.groups, reading),
      hosts: await readVarsFolder(join(base, 'host_vars'), inventory.hosts, reading),
    });
  }
  return files;
}

/** Ansible merges a folder's files. But where two give one address to different hosts, one is a sample or an older copy. */
function requireOneInventory(folder: string, files: string[], { hosts }: Inventory): void {
  const fileAt = new Map<string, string>();
  for (const { vars, place } of files.length > 1 ? hosts.values() : []) {
    const address = vars.get('ansible_host')?.text;
    const other = address && remembered(fileAt, address, () => place.file);
    if (other && other !== place.file)
      throw badSource(
        folder,
        `it holds two inventories, ${basename(other)} and ${basename(place.file)}, which both have a host at ${address}`,
        `Name the one that you use, as in ${other}.`,
      );
  }
}

async function filesIn(folder: string, reading: Reading): Promise<string[]> {
  const files: string[] = [];
  for (const { name, path, isFolder: isNested } of await listFolder(folder, reading)) {
    if (name === 'group_vars' || name === 'host_vars') continue;
    if (isNested || NO_INVENTORY.test(name))
      reading.report.add('dropped', { path }, 'it is not read unless you pass its path to the import');
    else files.push(path);
  }
  return files;
}

/** Returns whether it was an inventory. */
async function readFile(file: string, { inventory, extra }: AnsibleFiles, reading: Reading): Promise<boolean> {
  const text = await readSource(file, reading);
  if (/^#!.*\b(python[\d.]*|(ba)?sh|ruby|perl|node)\b/.test(text))
    throw badSource(file, 'this is a script, not an inventory', DYNAMIC_FIX);
  if (!isYaml(file, text) && !isVault(text)) {
    readIni(file, text, inventory, reading);
    return true;
  }
  const root = rootOf(file, text, reading);
  if (!root) return false;
  if (dataAt(root, 'plugin')?.text) throw badSource(file, 'this configures an inventory plugin', DYNAMIC_FIX);
  if (isInventory(root)) readStructured(root, inventory, reading);
  else for (const [name, data] of varsOf(root, 'this file')) extra.set(name, data);
  return isInventory(root);
}

/** Ansible tries YAML and then INI. The first line that counts tells which of them would succeed. */
function isYaml(file: string, text: string): boolean {
  const [first = ''] = /^[ \t]*[^\s#].*/m.exec(text) ?? [];
  if (/^\s*(---|%YAML|\{|[^\s=[;]+:(\s|$))/.test(first)) return true;
  return /^\.(ya?ml|json)$/i.test(extname(file)) && !/^\s*(\[[^\s"'{]+\]|;|\S+\s+\w+=)/.test(first);
}

const isVault = (text: string): boolean => text.startsWith('$ANSIBLE_VAULT;');

function rootOf(file: string, text: string, reading: Reading): Data | undefined {
  if (isVault(text)) {
    reading.report.add('dropped', { path: file }, 'it is encrypted with Ansible Vault');
    return undefined;
  }
  const [root, second] = readYaml(file, text, reading);
  if (second)
    throw badSource(
      second.place,
      'a second YAML document starts here',
      'Keep one document in the file. Ansible does not read more.',
    );
  return root;
}

async function readVarsFolder(
  folder: string,
  owners: Map<string, unknown>,
  reading: Reading,
): Promise<Map<string, Vars>> {
  const found = new Map<string, Vars>();
  if (!(await isFolder(folder))) return found;
  const unread = new Map((await listFolder(folder, reading)).map(({ name, path }) => [name, path]));
  for (const owner of owners.keys()) {
    const name = VARS_ENDINGS.map((ending) => owner + ending).find((each) => unread.has(each));
    if (name === undefined) continue;
    unread.delete(name);
    const vars: Vars = new Map();
    for (const file of await filesUnder([join(folder, name)], /^[^.]*$|\.(ya?ml|json)$/, reading)) {
      const root = rootOf(file, await readSource(file, reading), reading);
      for (const [key, data] of root ? varsOf(root, owner) : []) {
        const { place } = vars.get(key) ?? {};
        if (place) reading.report.add('dropped', { path: key, place }, 'a later file sets it again');
        vars.set(key, data);
      }
    }
    found.set(owner, vars);
  }
  for (const path of unread.values())
    reading.report.add(
      'dropped',
      { path },
      'its name matches no group or host of this inventory, so Ansible would not read it',
    );
  return found;
}
