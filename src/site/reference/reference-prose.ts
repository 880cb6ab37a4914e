export const LAYERING = `## Layering

\`-f\` may repeat, and later files win. Only the result has to be a complete site.

- Maps merge by key and hosts by name. Every other list, such as \`roles\`, is replaced.
- \`null\` deletes a key, which then has its default. A key with nothing after its colon is \`null\` too.
- An entry that holds only a \`name\` and \`roles: null\` takes that host out of the site. \`hosts: null\` takes out all.
- A relative path starts at the file that sets it, and \`~/\` at your home directory.
- Local state and the lock file are next to the first file.

\`\`\`yaml
# garboard plan -f site.yaml -f staging.yaml
name: staging
api: { address: null }
hosts:
  - { name: w1, ssh: { port: 2222 } }              # changes w1
  - { name: w2, roles: null }                      # removes w2
  - { name: w3, ip: 192.0.2.23, roles: [worker] }  # adds w3
\`\`\``;

export const VARIABLES = `## Variables

| In a value | Gives |
| --- | --- |
| \`\${NAME}\` | The environment variable. An unset one is an error, unless a later file replaces the value. |
| \`\${NAME:-default}\` | The default, if the variable is unset or empty. A default cannot hold \`}\` or a variable. |
| \`$\${\` | A plain \`\${\`. Any other \`$\` needs no escape. |

Variables work in every value, ports and durations too, and not in keys. A variable's text is never read as YAML or
expanded again. Inside \`{ }\` or \`[ ]\`, YAML needs quotes around it: \`{ port: "\${PORT}" }\`.

A *secret* may also come [from a file or a command](ci.md#secrets), as \`{ file: ./path }\` or \`{ command: "program arguments" }\`.

A key whose value is a secret needs that value only for \`plan\` and the commands that change a cluster. The cluster's
record and \`validate --json\` show the variable's name and never a value. For a secret that is written out, they show
the usual name, such as \`\${REGISTRY_PASSWORD}\`. Of a *file* they show only its name.`;

export const READING = `## How a file is read

- A file is one YAML document in UTF-8, with or without a byte-order mark, and with any line endings.
- Keys, fixed words such as roles, and site, host and DNS names may be in any letter case. Names become lower case.
  Labels, taints and the names of files keep theirs.
- A flag's value is the text as written: \`0644\` stays \`0644\`, and \`1.30\` stays \`1.30\`. It may hold anything but
  control characters. So may a password. In other values, spaces at either end are dropped.
  In a flag's name, \`_\` counts as \`-\`.
- Anchors and aliases work within a file. Merge keys (\`<<\`) and custom tags are refused.`;

export const CHECKS = `## Checks

Every problem is reported at once, at the place that set the value, and the command exits 3.

\`\`\`text
site.yaml:12:17: hosts[w2].ip: the address 192.0.2.21 is also used by w1 (site.yaml:11)
  fix: Give each host its own address.
\`\`\`

Beyond the form of each value, a site is refused for:

- an unknown or repeated key;
- a second \`nfs\` host, or a volume whose type no host has as its role;
- two hosts with the same name, the same \`ip\` or \`externalIp\`, or the same SSH address and port;
- no \`control-plane\` host, or a number of \`etcd\` hosts other than 1, 3 or 5;
- pod and Service ranges that overlap, have host bits set, or contain a host's address or \`api.address\`;
- a pod range with too few subnets for the Nodes, or hosts and ranges whose IP families do not match;
- \`lb\` hosts without an \`api.address\` that they can use as a virtual IP, or one port chosen twice;
- an unknown group, an [edit](kubelet-edits.md) that the kubelet would not accept, or a key on a host whose roles have no use
  for it;
- a firewall entry that would close SSH or the cluster's own ports;
- data folders that the system uses or that are inside one another, or a key whose flag is under \`components\` too;
- a version that YAML reads as a number, such as \`1.30\`, or a pin that the Kubernetes minor does not support;
- two releases of one minor in \`upgrade.via\`, or \`backup.s3\` without \`backup.recipients\`;
- a mirror with credentials in its URL, or with \`source: packages\`.

A file that is not valid YAML is reported at its first syntax error, and the values of the site are checked once every
file can be read. No host is contacted. A *file* that the site names is checked if it can be read, and like a secret is
needed only by the commands that use it.`;
