import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { messageOf, usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { joinScript, type ServeOptions, serve } from '../../operations/join.ts';
import { jsonLog } from '../../serve/server.ts';
import { loadSite } from '../../site/load/load.ts';
import { quoted } from '../../util/words.ts';
import { makeStdoutPrivate } from '../output/stdio.ts';
import { interruption, print, printJson, tell } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

interface ScriptFlags {
  cloudInit?: boolean;
  token?: boolean;
  ttl?: number;
  json?: boolean;
}

interface ServeFlags {
  listen?: string;
  name?: string[];
  cert?: string;
  key?: string;
}

export async function joinScriptCommand(source: SiteSource, host: string, flags: ScriptFlags): Promise<ExitCode> {
  makeStdoutPrivate();
  const signal = interruption();
  const form = flags.token ? 'token' : flags.cloudInit ? 'cloud-init' : 'script';
  const result = await joinScript(await loadFrom(source, signal, 'login'), { host, form, ttl: flags.ttl, signal });
  if (flags.json) printJson(result);
  else print(result.text.trimEnd());
  tell(`With this, a machine can join as ${result.host} until ${result.expires}. Keep it secret.`);
  return EXIT.done;
}

export async function serveCommand(files: string[], flags: ServeFlags): Promise<ExitCode> {
  const signal = interruption();
  const options = { ...placeOf(flags.listen), tls: await tlsOf(flags), names: flags.name };
  await serve(await loadSite(files), { ...options, log: jsonLog(tell), signal });
  return EXIT.done;
}

function placeOf(listen: string | undefined): Pick<ServeOptions, 'address' | 'port'> {
  if (listen === undefined) return {};
  const [, six, other, port] = /^(?:\[([\da-f:]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(listen.trim()) ?? [];
  if (port !== undefined && Number(port) < 2 ** 16) return { address: six ?? other, port: Number(port) };
  throw usageError(
    `--listen ${quoted(listen)} is not an address and a port`,
    'Write it as in 0.0.0.0:9000 or [::]:9000.',
  );
}

async function tlsOf({ cert, key }: ServeFlags): Promise<ServeOptions['tls']> {
  if (cert === undefined && key === undefined) return undefined;
  if (cert === undefined || key === undefined)
    throw usageError('--cert and --key must be used together', 'Give both, or neither.');
  try {
    const tls = { cert: await readFile(cert, 'utf8'), key: await readFile(key, 'utf8') };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw usageError(
      `--cert and --key cannot be used: ${messageOf(error)}`,
      'Give a certificate and its key in PEM format, with no passphrase.',
    );
  }
}
