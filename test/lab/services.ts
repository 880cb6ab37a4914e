import { createPrivateKey, createPublicKey, sign } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shlex';
import { exec } from '../../src/system/exec.ts';
import type { TestLab } from './lab.ts';

/** What a shell, a unit, TOML and YAML would each like to read as something else. */
export const AWKWARD = `a "b" 'c' $HOME %n \`id\` \\ #d`;

export const REGISTRY = 'registry.lab.test:5000';
export const PLAIN_REGISTRY = 'plain.lab.test:5001';
export const ISSUER = 'https://id.lab.test:8443';
export const PARTNER = `${ISSUER}/partner`;
export const NAMES = ['registry.lab.test', 'plain.lab.test', 'id.lab.test'];

export const aptInstall = (packages: string) =>
  `apt-get -q update > /dev/null; DEBIAN_FRONTEND=noninteractive apt-get -qy install --no-install-recommends ${packages} > /dev/null`;

const openssl = (lab: TestLab, words: string) => exec('openssl', words.split(' '), { cwd: lab.directory });
export const readLabFile = (lab: TestLab, name: string) => readFileSync(join(lab.directory, name), 'utf8');

export async function makeCa(lab: TestLab, name: string) {
  await openssl(
    lab,
    `req -x509 -newkey rsa:2048 -nodes -days 900 -subj /CN=${name} -keyout ${name}.key -out ${name}.crt`,
  );
}

/** The certificate's file holds its CA too. */
export async function makeLeaf(lab: TestLab, name: string, ca: string, names: string[]) {
  const extensions = `-addext subjectAltName=${names.join()} -addext extendedKeyUsage=serverAuth,clientAuth -addext basicConstraints=CA:FALSE`;
  const issuer = `-CA ${ca}.crt -CAkey ${ca}.key`;
  await openssl(
    lab,
    `req -x509 -newkey rsa:2048 -nodes -days 400 -subj /CN=${name} ${issuer} ${extensions} -keyout ${name}.key -out ${name}.crt`,
  );
  writeFileSync(join(lab.directory, `${name}.crt`), readLabFile(lab, `${name}.crt`) + readLabFile(lab, `${ca}.crt`));
}

export const setRegistryPassword = (lab: TestLab, host: string, password: string) =>
  lab.ssh(host, `htpasswd -Bbc /srv/htpasswd puller ${quote(password)}; systemctl try-restart registry-private`);

/** Two registries, a proxy, a name server and two OIDC providers, which have a CA of their own. */
export async function startServices(lab: TestLab, host: string) {
  await Promise.all([makeCa(lab, 'registry-ca'), makeCa(lab, 'company-ca')]);
  await makeLeaf(lab, 'registry', 'registry-ca', ['DNS:registry.lab.test']);
  await makeLeaf(lab, 'id', 'company-ca', ['DNS:id.lab.test']);
  const jwk = createPublicKey(readLabFile(lab, 'id.key')).export({ format: 'jwk' });
  const storage = { filesystem: { rootdirectory: '/srv/images' } };
  const files = {
    '/srv/registry.crt': readLabFile(lab, 'registry.crt'),
    '/srv/registry.key': readLabFile(lab, 'registry.key'),
    '/srv/private.yml': JSON.stringify({
      version: '0.1',
      storage,
      http: { addr: ':5000', tls: { certificate: '/srv/registry.crt', key: '/srv/registry.key' } },
      auth: { htpasswd: { realm: 'lab', path: '/srv/htpasswd' } },
    }),
    '/srv/plain.yml': JSON.stringify({ version: '0.1', storage, http: { addr: ':5001' } }),
    '/srv/proxy.conf': 'Port 8888\nBasicAuth lab proxy-pass\nLogFile "/srv/proxy.log"\nLogLevel Connect\n',
    '/srv/id.pem': readLabFile(lab, 'id.crt') + readLabFile(lab, 'id.key'),
    '/srv/discovery.json': JSON.stringify({ issuer: ISSUER, jwks_uri: `${ISSUER}/keys` }),
    '/srv/partner.json': JSON.stringify({ issuer: PARTNER, jwks_uri: `${ISSUER}/keys` }),
    '/srv/keys.json': JSON.stringify({ keys: [{ ...jwk, alg: 'RS256', use: 'sig' }] }),
    '/srv/id.cfg': `frontend id
  mode http
  timeout client 10s
  bind :8443 ssl crt /srv/id.pem
  http-request return content-type application/json file /srv/keys.json if { path /keys }
  http-request return content-type application/json file /srv/partner.json if { path_beg /partner }
  http-request return content-type application/json file /srv/discovery.json
`,
    '/etc/systemd/resolved.conf.d/lab.conf': `[Resolve]\nDNSStubListenerExtra=${lab.ips[host]}\n`,
  };
  await lab.ssh(
    host,
    `printf '${lab.ips[host]} %s\\n' ${NAMES.join(' ')} >> /etc/hosts
    echo 192.0.2.99 only-upstream.lab.test >> /etc/hosts
    mkdir -p /etc/systemd/resolved.conf.d
    ${Object.entries(files)
      .map(([path, text]) => `printf %s ${quote(text)} > ${path}`)
      .join('\n')}
    systemctl mask docker-registry tinyproxy
    ${aptInstall('docker-registry apache2-utils tinyproxy systemd-resolved')}
    htpasswd -Bbc /srv/htpasswd puller ${quote(AWKWARD)}
    systemctl restart systemd-resolved
    systemd-run --unit registry-private docker-registry serve /srv/private.yml
    systemd-run --unit registry-plain docker-registry serve /srv/plain.yml
    systemd-run --unit proxy tinyproxy -d -c /srv/proxy.conf
    systemd-run --unit id haproxy -f /srv/id.cfg`,
  );
}

export function idToken(lab: TestLab, claims: object) {
  const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const body = `${encode({ alg: 'RS256' })}.${encode({ iss: ISSUER, exp: Math.floor(Date.now() / 1000) + 600, ...claims })}`;
  return `${body}.${sign('sha256', Buffer.from(body), createPrivateKey(readLabFile(lab, 'id.key'))).toString('base64url')}`;
}
