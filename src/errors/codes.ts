import { EXIT } from './exit.ts';

interface Entry {
  /** The usual exit code comes first. A refusal in a plan always exits with `refused`. */
  exit: readonly [keyof typeof EXIT, ...(keyof typeof EXIT)[]];
  /** Markdown, as is `fix`. Links are relative to `docs/`. */
  cause: string;
  fix: string;
}

/** Every code of an error or a refusal. `docs/errors.md` is generated from this. A code never goes or changes its meaning. */
export const ERRORS = {
  'abandon-hosts': {
    exit: ['refused'],
    cause:
      'The command would go on without hosts that are unreachable or refuse the SSH login, or would delete a cloud machine that may be in the cluster. Those hosts are neither stopped nor cleaned.',
    fix: 'Make the hosts reachable. If they are gone for good, power them off and add `--allow abandon-hosts`.',
  },
  'addon-failed': {
    exit: ['failed'],
    cause: 'An [add-on](addons.md) could not be installed or upgraded, or was not ready in time.',
    fix: 'Read the events and logs in the error. Correct the add-on or raise its `timeout`, and apply again.',
  },
  adopt: {
    exit: ['refused'],
    cause:
      'kubeadm runs the cluster, or parts of it, and the command would [take it over](moving/kubeadm.md). A restore also needs this while the way back is open.',
    fix: 'Read the plan, and add `--allow adopt`.',
  },
  'adoption-open': {
    exit: ['refused'],
    cause: 'The command, or a change of the site file, would close the way back of an adoption.',
    fix: 'Run `garboard adopt --finish` first.',
  },
  'api-refused': {
    exit: ['failed'],
    cause: 'The Kubernetes API answered a request with an error, or does not serve the kind of an object.',
    fix: "Fix what the API's answer names, such as an admission webhook that is down or a missing CRD. Run the command again.",
  },
  'archive-unusable': {
    exit: ['failed'],
    cause: 'A downloaded release archive or package cannot be unpacked, or lacks a file that garboard needs.',
    fix: 'Pin another release under `versions`, or check that your mirror serves it unchanged. For a package, set `artifacts.source` to `upstream`.',
  },
  'artifact-damaged': {
    exit: ['failed'],
    cause: 'A binary or image arrived on a host with the wrong SHA-256.',
    fix: "Run the command again: a damaged file in [the cache](artifacts.md#the-cache) is fetched again. If the error returns, check the host's disk.",
  },
  'backup-altered': {
    exit: ['refused', 'failed'],
    cause:
      "A digest, etcd's checksum or age's integrity check of the backup fails. An encrypted file that is truncated very near either end can also give this.",
    fix: 'Use another copy of the backup.',
  },
  'backup-ambiguous': {
    exit: ['invalid'],
    cause: 'Several places have a backup of that name, and their sizes differ.',
    fix: 'Choose a copy by its place, as in `cp1:NAME` or `S3:NAME`.',
  },
  'backup-cut': {
    exit: ['refused', 'failed'],
    cause: 'The backup file is truncated.',
    fix: 'Copy the file again, or use another copy.',
  },
  'backup-failed': {
    exit: ['failed'],
    cause:
      "No control-plane host could make a backup, as when etcd has lost quorum, or etcd's members have different data and no majority agrees.",
    fix: 'Run `garboard status` and fix what it reports. [`recover`](runbooks/etcd.md#recover-from-lost-quorum) needs no backup.',
  },
  'backup-key-missing': {
    exit: ['refused', 'failed'],
    cause: 'The backup lacks a key that some of its Secrets are encrypted with.',
    fix: 'Use a backup from another host or another time.',
  },
  'backup-keys-differ': {
    exit: ['refused', 'failed'],
    cause: 'The keys in the backup are not the keys that its record names.',
    fix: 'Use a backup from another host or another time.',
  },
  'backup-not-found': {
    exit: ['invalid'],
    cause: 'No local file has that name, and no backup on a reachable host or in S3.',
    fix: 'Take a name from `garboard backup list`, which also says which places it could not read.',
  },
  'backup-too-new': {
    exit: ['refused', 'failed'],
    cause: 'A later release of garboard wrote the backup.',
    fix: 'Upgrade garboard.',
  },
  'backup-unreadable': {
    exit: ['invalid'],
    cause: 'The path of the backup cannot be read, or is not a regular file.',
    fix: 'Check the path and its permissions. Name one file, not a folder or a pipe.',
  },
  bug: {
    exit: ['failed'],
    cause: 'garboard failed in a way that it does not expect.',
    fix: "Report it, with the command and the stack trace. For the join service, the stack trace is in the service's log.",
  },
  'bundle-damaged': {
    exit: ['invalid', 'failed'],
    cause: 'The bundle is truncated, its manifest is damaged, or a file in it does not match the manifest.',
    fix: 'Copy it again, or make a new one with [`garboard bundle`](air-gaps.md#making-a-bundle).',
  },
  'bundle-lacks': {
    exit: ['invalid'],
    cause: 'The bundle lacks a version, an architecture, a chart, an image or the OS packages that the site needs.',
    fix: '[Make a bundle](air-gaps.md#making-a-bundle) from the current site file, with the flags that the error names.',
  },
  'bundle-newer': {
    exit: ['invalid', 'failed'],
    cause: 'The bundle has a format that only a later release of garboard reads.',
    fix: 'Use [the garboard inside it](air-gaps.md#the-garboard-inside), which `tar xf FILE garboard` unpacks.',
  },
  'bundle-unreadable': {
    exit: ['invalid'],
    cause: 'The bundle is missing or cannot be read.',
    fix: 'Check the path and its permissions, or make the file with `garboard bundle`.',
  },
  'ca-lapsed': {
    exit: ['refused'],
    cause: "One of the cluster's CAs has expired.",
    fix: '[Rotate the CAs](runbooks/keys.md#rotate-the-cas) first.',
  },
  'cache-unusable': {
    exit: ['failed'],
    cause: 'garboard cannot write to [the artifact cache](artifacts.md#the-cache) on your machine.',
    fix: 'Make the folder writable and free some space, or set `GARBOARD_CACHE` to another folder.',
  },
  'cannot-adopt': {
    exit: ['refused'],
    cause:
      'The cluster is unhealthy, has [something that garboard cannot take over](moving/kubeadm.md#what-blocks-an-adoption), or is not the one that the site file describes.',
    fix: 'Clear what the refusal names. `garboard adopt HOST` prints a site file that fits.',
  },
  'cannot-listen': {
    exit: ['failed'],
    cause: 'The join service cannot listen on its address and port.',
    fix: 'Free the port, or give `garboard serve` another with `--listen`.',
  },
  'cannot-merge': {
    exit: ['failed'],
    cause:
      'The file of `kubeconfig --merge` is no kubeconfig, is locked, or has an entry of the same name for another cluster.',
    fix: 'Remove that entry if its cluster is gone, or name another file after `--merge`.',
  },
  'change-put-back': {
    exit: ['failed'],
    cause:
      'A unit did not become healthy after a change, so its files were rolled back. No further host got the change.',
    fix: "Read the unit's log in the error, correct the site file, and apply again.",
  },
  'change-setting': {
    exit: ['refused'],
    cause:
      '`rotate ca` would replace a CA of your own with one that garboard generates, because `pki` no longer names it.',
    fix: 'Name [your next CA](runbooks/keys.md#use-your-own-ca) under `pki`. To let garboard generate it, add the `--allow change-setting=KEY` that the refusal names.',
  },
  'chart-unreadable': {
    exit: ['invalid'],
    cause: 'A local Helm chart cannot be read.',
    fix: "Check the add-on's `path`, and the permissions of its files.",
  },
  'checksum-mismatch': {
    exit: ['failed'],
    cause: 'A download does not match its published checksum.',
    fix: 'Run the command again. If it fails in the same way, the server, mirror or proxy has a damaged or altered copy.',
  },
  'checksum-missing': {
    exit: ['failed'],
    cause: 'The checksum file of a release has no entry for the file that garboard needs.',
    fix: 'Check that this version is released for the architecture, and that your mirror serves it unchanged.',
  },
  'cloned-machine': {
    exit: ['refused'],
    cause: 'Two hosts have the same machine ID, so one is a clone of the other.',
    fix: 'Re-image the clone, or empty its `/etc/machine-id` and reboot it.',
  },
  'cloud-error': {
    exit: ['failed'],
    cause:
      'Heat answered a request with an error, as when the user lacks a role or Keystone denies a trust to an application credential.',
    fix: "Check [the login](openstack.md#logging-in), and run the command again. If the error returns, read Heat's log.",
  },
  'cloud-login': {
    exit: ['failed'],
    cause: 'Keystone did not issue a token.',
    fix: 'Check `auth_url`, the user, the password, the project and their domains.',
  },
  'cloud-reply': {
    exit: ['failed'],
    cause: 'An endpoint of the cloud gave an answer that is not an OpenStack response.',
    fix: 'Check `auth_url`, and any proxy between you and the cloud.',
  },
  'cloud-unreachable': {
    exit: ['failed'],
    cause: 'An endpoint of the cloud is unreachable, or its certificate is not trusted.',
    fix: 'Check the address and any proxy, and run the command again. Give a private CA as `openstack.ca`, or as `cacert` in `clouds.yaml`.',
  },
  'command-failed': {
    exit: ['failed'],
    cause: 'A command that garboard ran on a host failed.',
    fix: "Read the command's output in the error, fix the cause on that host, and run the command again.",
  },
  conflict: {
    exit: ['refused'],
    cause:
      'A request for a join script or for labels contradicts the site file or the cluster. For example, the host has already joined, is installed over SSH, or has not been applied yet.',
    fix: 'Correct the request, or change the site file and apply it. For a re-imaged host, [delete its Node](joining.md#afterwards) first.',
  },
  'crd-version-stored': {
    exit: ['failed'],
    cause: 'A chart would drop a version of a CRD in which objects may still be stored.',
    fix: 'Apply a chart version that has both, and [migrate the stored objects](addons.md#the-folder-crds) first.',
  },
  'data-lost': {
    exit: ['refused'],
    cause: 'The cluster exists, but no reachable etcd or control-plane host has its etcd data or its record.',
    fix: 'Bring back an etcd member, and keep it in the site file. If the data is gone, [restore a backup](runbooks/etcd.md#restore-onto-the-same-hosts).',
  },
  'delete-data': {
    exit: ['refused'],
    cause: 'An `openstack` command would delete a machine that holds the data of volumes.',
    fix: 'Copy the data elsewhere first. Then add `--allow delete-data=HOST`.',
  },
  'delete-pod-data': {
    exit: ['refused'],
    cause: 'The command would delete a pod that has no controller, or the data of an `emptyDir` or ephemeral volume.',
    fix: 'Save what you need from the pods that it names, and add `--allow delete-pod-data`. [Drains](runbooks/changes.md#drains) lists the other ways to agree.',
  },
  'enforce-policies': {
    exit: ['refused'],
    cause: 'The cluster has NetworkPolicies that had no effect so far, and the plan would begin to enforce them.',
    fix: 'Check the policies that it lists, and add `--allow enforce-policies`. To keep them without effect, set `network.policy: false`.',
  },
  'destroy-cluster': {
    exit: ['refused'],
    cause: '`reset` or `openstack destroy` would destroy the cluster, which cannot be undone.',
    fix: 'Check that this is the right site file, take a backup if you want one, and add `--allow destroy-cluster`.',
  },
  'disk-not-mounted': {
    exit: ['refused'],
    cause:
      "The file system for etcd's data is in `/etc/fstab` but is not mounted, so the member's data would seem to be lost.",
    fix: 'Mount it, or remove it from `/etc/fstab`.',
  },
  'disk-unusable': {
    exit: ['refused'],
    cause:
      "One of a host's [disks](hosts.md#disks) is missing, in use or not blank, or its mount point already holds data or another file system.",
    fix: 'Check that it is the right disk, and attach or erase it. Otherwise remove it from the site file.',
  },
  downgrade: {
    exit: ['refused'],
    cause: 'The site file names an older version than the cluster runs.',
    fix: 'If the file is out of date, get the current one. To [go back](runbooks/changes.md#going-back), add `--allow downgrade`.',
  },
  'download-failed': {
    exit: ['failed'],
    cause: 'A download failed, or the server answered with an HTTP error.',
    fix: 'Check the URL, your network, [the proxy](artifacts.md#a-proxy) and any mirror, and run the command again.',
  },
  'etcd-refused': {
    exit: ['failed'],
    cause: 'etcd answered a request with an error.',
    fix: 'Run `garboard status` to see the members and alarms. Fix the cause, and run the command again.',
  },
  'file-exists': {
    exit: ['invalid', 'failed'],
    cause:
      '`init` or `diagnose` would overwrite a file. `diagnose` exits 1 if its file was moved or replaced while it ran.',
    fix: 'Name another file, with `-f` for `init` or `--output` for `diagnose`.',
  },
  'file-in-use': {
    exit: ['refused'],
    cause:
      'A file was removed from `apiServer.files`, but a flag, a kubelet edit or another of those files still names it.',
    fix: 'List the file again, or also remove what names it.',
  },
  'file-unwritable': {
    exit: ['invalid'],
    cause: '`diagnose` cannot create its archive.',
    fix: 'Give `--output` a path in a folder that you can write to.',
  },
  'fixed-setting': {
    exit: ['refused'],
    cause:
      "The site file changes a setting that [cannot change](hosts.md#settings-that-cannot-change), or [would cut the cluster off](hosts.md#changes-that-would-cut-a-cluster-off), or changes [a volume's type or a GlusterFS host's address or pool](storage.md#removing).",
    fix: "Undo the change: `reset` too needs the cluster's own data folders in the file. If the refusal names `--allow change-setting=KEY`, you can accept the risk with that instead.",
  },
  forbidden: {
    exit: ['refused'],
    cause:
      'The caller of the join service may not do this, or the host is not a plain worker and so cannot join by script.',
    fix: 'Use [a credential](serve.md#callers) with the right host, group, role and project. Install hosts with other roles over SSH.',
  },
  'foreign-backup': {
    exit: ['refused'],
    cause: 'The backup is of another cluster than the hosts run, or has another name than the site file.',
    fix: 'Check both files. To replace a cluster with another, `reset` it first.',
  },
  'foreign-data': {
    exit: ['refused'],
    cause: 'A host has the etcd data of another cluster, or the volumes of a former GlusterFS pool.',
    fix: 'Check that it is the right host, and add `--allow foreign-data`. The data stays on its disk.',
  },
  'foreign-stack': {
    exit: ['refused'],
    cause: 'A Heat stack with this name exists, and garboard did not create it.',
    fix: 'Set `openstack.stack` to another name.',
  },
  'founders-changed': {
    exit: ['refused'],
    cause: 'The bootstrap is unfinished, and the site file has since changed the etcd or control-plane hosts.',
    fix: 'Finish the bootstrap with the original hosts and change them afterwards, or start again with `garboard reset --allow destroy-cluster`.',
  },
  'founding-needs-all': {
    exit: ['refused'],
    cause:
      'A bootstrap needs every etcd and control-plane host, and some are unreachable or outside `--limit`. One of them may already hold a cluster.',
    fix: 'Make them reachable, leave out `--limit`, and run the command again.',
  },
  'has-quorum': {
    exit: ['refused'],
    cause: '`recover` was run, but etcd has quorum.',
    fix: 'Run `garboard apply`, which repairs and replaces members while etcd has quorum.',
  },
  'helm-failed': {
    exit: ['failed'],
    cause: 'Helm failed while it fetched, rendered or changed an add-on.',
    fix: "Read Helm's output in the error. Correct the add-on's chart, version or values, and run the command again.",
  },
  'hooks-dropped': {
    exit: ['refused'],
    cause:
      'A Node is to be removed, and its group, which has [hooks](host-settings.md#hooks), has left the site file with it.',
    fix: 'Put the group back, apply, and then delete it.',
  },
  'host-in-use': {
    exit: ['refused'],
    cause:
      "The host has files that garboard would overwrite and did not write. For `openstack`, the machine holds another cluster's record or etcd data.",
    fix: "Check the host's address. Then uninstall what wrote the files or move them away, or remove the machine from the other cluster.",
  },
  'host-key-changed': {
    exit: ['refused'],
    cause: "A host's SSH host key is not the one in `known_hosts`.",
    fix: 'If the host was re-imaged, remove its old key with `ssh-keygen -R` and log in once. Otherwise find out which machine answers at that address.',
  },
  'host-still-there': {
    exit: ['refused'],
    cause: 'A host has a new address, but another machine still runs under its name at the old address.',
    fix: 'Power off the old machine. Or list the new one under another name, and remove the old one.',
  },
  'hosts-missing': {
    exit: ['refused'],
    cause:
      'The command needs hosts that are unreachable, held, outside `--limit` or not installed yet. An upgrade or a rotation needs every etcd and control-plane host and takes no `--limit`, and a restore or recovery needs an etcd host and a control-plane host.',
    fix: 'Bring back, release or install those hosts, and leave out `--limit`. Remove or replace those that are gone for good.',
  },
  'identity-invalid': {
    exit: ['refused', 'failed'],
    cause:
      'The value of `--identity` is not a file with a valid age private key. The key may be incomplete, encrypted, or given in place of a path.',
    fix: 'Give the path of the file that `age-keygen` wrote. For an encrypted identity file, give `<(age -d FILE)`.',
  },
  'identity-missing': {
    exit: ['refused', 'failed'],
    cause: 'The backup is encrypted, and no identity was given.',
    fix: 'Add `--identity FILE`, with the age private key of one of its recipients.',
  },
  'identity-unreadable': {
    exit: ['invalid'],
    cause: 'The file given to `--identity` cannot be read.',
    fix: 'Check the path and its permissions.',
  },
  'identity-wrong': {
    exit: ['refused', 'failed'],
    cause: 'The backup is not encrypted to any of the identities that were given.',
    fix: "Give the identity of a key that was a recipient when the backup was made. `age-keygen -y FILE` shows an identity's public key.",
  },
  interrupted: {
    exit: ['failed'],
    cause: 'The run was stopped by Ctrl-C or a signal, or a joining host closed its connection.',
    fix: 'Run the same command again. It continues from the current state of the hosts.',
  },
  'invalid-ca': {
    exit: ['invalid'],
    cause: 'A CA certificate or key of your own, under `pki`, cannot be used.',
    fix: 'Correct the files so that they meet [the requirements](runbooks/keys.md#use-your-own-ca).',
  },
  'invalid-cloud': {
    exit: ['invalid'],
    cause: 'The OpenStack settings in `clouds.yaml` or the `OS_*` variables are missing, wrong or not supported.',
    fix: 'Correct the setting that the error names. See [logging in](openstack.md#logging-in).',
  },
  'invalid-credential': {
    exit: ['invalid'],
    cause: '`kubeconfig` was given a `--user`, `--group` or `--ttl` for which it issues no certificate.',
    fix: 'Correct the flag that the error names. See [short-lived kubeconfigs](runbooks/keys.md#issue-a-short-lived-kubeconfig).',
  },
  'invalid-image': {
    exit: ['failed'],
    cause: 'An add-on names an image with text that is not a valid image reference.',
    fix: "Check the add-on's values and its `images`.",
  },
  'invalid-image-archive': {
    exit: ['invalid'],
    cause:
      'The file given to `image load` cannot be read, or is not a usable [image archive](air-gaps.md#your-own-images).',
    fix: 'Give a tar file as `docker save`, `podman save`, `crane pull` or `ctr images export` writes it.',
  },
  'invalid-import': {
    exit: ['invalid'],
    cause: "`import` cannot read one of the other tool's files, or it is not of the format that you named.",
    fix: 'Check the format and the paths, and correct what the error names. See [moving to garboard](moving/README.md).',
  },
  'invalid-mirror': {
    exit: ['invalid'],
    cause: '`artifacts.mirror` or `artifacts.imageMirror` is not an http or https URL, or contains credentials.',
    fix: 'Set it to a URL such as `https://mirror.example.com/k8s`.',
  },
  'invalid-output': {
    exit: ['invalid'],
    cause: 'The path given to `apply --timeline` cannot be written, or holds a file that is not a timeline.',
    fix: 'Name a new file in a folder that you can write to.',
  },
  'invalid-plan': {
    exit: ['invalid'],
    cause: 'The file given to `apply --plan` cannot be read, or is not a saved plan that this release reads.',
    fix: 'Save a plan with `garboard plan --out FILE`.',
  },
  'invalid-proxy': {
    exit: ['invalid'],
    cause: 'A proxy variable on your machine, such as `HTTPS_PROXY`, is not the URL of an http or https proxy.',
    fix: 'Write it as in `http://proxy.example.com:3128`, and percent-encode any user name and password.',
  },
  'invalid-recipient': {
    exit: ['invalid'],
    cause: 'A recipient of the backup is not an age X25519 public key.',
    fix: 'Give the key that `age-keygen -y FILE` prints, which starts with `age1`.',
  },
  'invalid-request': {
    exit: ['invalid'],
    cause: 'A request for a join script or for labels has a missing or malformed parameter or body.',
    fix: 'Correct what the error names. See [the routes](serve.md#routes).',
  },
  'invalid-site': {
    exit: ['invalid'],
    cause: 'The site file cannot be read, or has problems.',
    fix: 'Correct each problem that is listed, and check the file with `garboard validate`. See [the site file](site-file.md).',
  },
  'invalid-system': {
    exit: ['invalid'],
    cause:
      'A `--system` or `--packages` of `bundle` names an unknown system, a system twice, or a folder that is not a package repository.',
    fix: 'Correct the flag. See [OS packages](air-gaps.md#os-packages).',
  },
  'invalid-version': {
    exit: ['invalid'],
    cause: 'A value under `versions` or of `--upgrade-from` is not a version.',
    fix: 'Write a version such as `1.32.3`, with no leading `v`. For another component than Kubernetes, write `--upgrade-from etcd=3.5.16`.',
  },
  'join-address-in-use': {
    exit: ['refused'],
    cause:
      "A host would be removed while a Node's [`joinAddresses`](nodes.md#the-way-to-the-api) still has its address.",
    fix: 'Remove the address from those lists. You can do that in the same edit.',
  },
  'join-changed': {
    exit: ['refused'],
    cause: 'A host that was installed over SSH cannot change to `join: script`.',
    fix: 'Remove the host from the site file, apply, and add it again.',
  },
  'keys-changed': {
    exit: ['failed'],
    cause: "The cluster's CA was rotated after `garboard serve` started.",
    fix: 'Restart `garboard serve`.',
  },
  'keys-lost': {
    exit: ['failed', 'refused'],
    cause: "Neither a reachable host nor local state has the cluster's keys.",
    fix: 'Bring back a control-plane host, or get the `.garboard` folder of anyone who has applied this site. Otherwise [restore a backup](runbooks/etcd.md#restore-onto-the-same-hosts).',
  },
  'lab-boot-failed': {
    exit: ['failed'],
    cause: 'A host of [the lab](lab.md) did not boot.',
    fix: 'Read its boot log in the error, fix the cause, and run the command again.',
  },
  'lab-busy': {
    exit: ['failed'],
    cause: 'Some processes of a lab host did not exit when they were killed. They may be waiting for a disk.',
    fix: 'Run the command again.',
  },
  'lab-directory': {
    exit: ['invalid'],
    cause: 'The folder cannot be used for a lab.',
    fix: 'Choose another folder, or a new one.',
  },
  'lab-exists': {
    exit: ['invalid'],
    cause: 'The folder already holds a lab with other hosts.',
    fix: 'Run `garboard lab down` on that folder first, or use another folder.',
  },
  'lab-needs-linux': {
    exit: ['failed'],
    cause: 'The lab runs only on Linux.',
    fix: 'Run it in a Linux virtual machine. Every other command works on this machine.',
  },
  'lab-needs-root': {
    exit: ['failed'],
    cause: 'The lab needs root to create namespaces, mounts and cgroups.',
    fix: 'Run the command again with `sudo`.',
  },
  'last-api-server': {
    exit: ['refused'],
    cause: 'The command would stop, restart or remove the only API server that is available.',
    fix: 'Bring back or release another control-plane host, and include it in any `--limit`. Remove hosts that are gone for good from the site file.',
  },
  'last-balancer': {
    exit: ['refused'],
    cause: 'A host must give up the virtual address, and no other [`lb` host](network.md#lb-hosts) can take it.',
    fix: 'Bring back another `lb` host, or remove those that are gone for good from the site file.',
  },
  'last-core-host': {
    exit: ['refused'],
    cause:
      '`openstack apply` would remove every etcd and control-plane host at once, so the new hosts could not find the cluster.',
    fix: 'Keep one of them until the new hosts have joined.',
  },
  'limit-too-narrow': {
    exit: ['refused'],
    cause:
      'An etcd or control-plane host would be removed while hosts outside `--limit` still depend on it, or a new `lb` host would start while other `lb` hosts do not know it.',
    fix: 'Add those hosts to `--limit`, or leave the flag out.',
  },
  'live-host': {
    exit: ['refused'],
    cause:
      'An `openstack` command would replace the server or a volume of a host that is in the cluster, or destroy a stack that still runs the cluster.',
    fix: 'Undo the change and [move to a new pool](openstack.md#changes) instead. Before `openstack destroy`, run `garboard reset --allow destroy-cluster`.',
  },
  'local-state-unreadable': {
    exit: ['failed', 'invalid'],
    cause:
      'The `.garboard` folder cannot be read (exit 1), or a file in it is damaged or from a later release (exit 3).',
    fix: "Run as the folder's owner, or upgrade garboard. Or move the file away: `apply` rebuilds it from any control-plane host.",
  },
  'lock-file-damaged': {
    exit: ['invalid'],
    cause: '[The lock file](artifacts.md#the-lock-file) is damaged, or is not a lock file.',
    fix: 'Restore it from version control. Or delete it, and garboard writes a new one.',
  },
  'lock-file-newer': {
    exit: ['invalid'],
    cause: 'A later release of garboard wrote the lock file.',
    fix: 'Upgrade garboard.',
  },
  'lock-file-unreadable': {
    exit: ['invalid'],
    cause: 'The lock file exists but cannot be read.',
    fix: 'Make it a file that your user may read.',
  },
  'lock-file-unwritable': {
    exit: ['failed'],
    cause: 'The lock file cannot be written.',
    fix: 'Make the folder of the site file writable.',
  },
  'lock-lost': {
    exit: ['failed'],
    cause: 'This run lost [its lock](guarantees.md#the-lock) on a host, usually because the SSH connection broke.',
    fix: 'Run the command again.',
  },
  'lock-mismatch': {
    exit: ['failed'],
    cause: 'A fetched file has another SHA-256 than [the lock file](artifacts.md#the-lock-file) records.',
    fix: 'Find out why the file changed, as it does after a Debian security update. To accept it, delete its entry from the lock file.',
  },
  locked: {
    exit: ['locked'],
    cause: 'Another run holds [the lock](guarantees.md#the-lock) on a host, or is changing the Heat stack.',
    fix: "Wait for that run, and run the command again. A host's lock is released when that run ends, or within 30 s after its connection is lost.",
  },
  'log-damaged': {
    exit: ['failed'],
    cause: '`recover` cannot read the write-ahead log of an etcd member.',
    fix: 'Name another surviving member with `--member`, or [restore a backup](runbooks/etcd.md#restore-onto-the-same-hosts).',
  },
  'member-damaged': {
    exit: ['failed'],
    cause: 'An etcd member does not start because its data is damaged.',
    fix: "Run `garboard apply`, which [replaces the member's data](runbooks/etcd.md#repair-a-damaged-member).",
  },
  'members-differ': {
    exit: ['refused'],
    cause: "etcd's members have different data, and no majority agrees on which is right.",
    fix: '[Choose what to keep](runbooks/etcd.md#repair-a-damaged-member): restore a backup, or run `garboard recover --member HOST`.',
  },
  'minor-downgrade': {
    exit: ['refused'],
    cause:
      "The site file goes back from a finished minor upgrade. The cluster's data may already be in the new format.",
    fix: 'Set the version back to the one that runs. To [go back](runbooks/changes.md#going-back), restore a backup from before the upgrade.',
  },
  'new-cluster': {
    exit: ['refused'],
    cause: 'The hosts are blank, but local state remembers another cluster with this name.',
    fix: "Check the hosts' addresses, and restore a backup if the hosts were wiped. To bootstrap a new cluster, or to restore this backup anyway, add `--allow new-cluster`.",
  },
  'newer-record': {
    exit: ['refused'],
    cause: 'A later release of garboard manages this cluster.',
    fix: '[Upgrade garboard](runbooks/changes.md#upgrade-garboard).',
  },
  'newer-stack': {
    exit: ['refused'],
    cause: 'A later release of garboard manages the Heat stack.',
    fix: 'Upgrade garboard.',
  },
  'no-answer': {
    exit: ['failed'],
    cause:
      'The Kubernetes API, etcd or Keystone is unreachable, or the join service on a control-plane host cannot serve the request yet.',
    fix: 'Run `garboard status`, fix what it reports, and try again.',
  },
  'no-cluster': {
    exit: ['failed', 'refused'],
    cause: 'The command needs a cluster, and none was found on any reachable host.',
    fix: 'Check the site file and that its hosts are reachable, or install the cluster with `garboard apply`.',
  },
  'no-free-subnet': {
    exit: ['failed'],
    cause: 'The lab found no free subnet, because your machine has a route to every one that it may use.',
    fix: 'Disconnect the network that uses them, such as a VPN, and try again.',
  },
  'no-lab': {
    exit: ['invalid'],
    cause: 'There is no lab in that folder.',
    fix: 'Check the folder, or start a lab with `garboard lab up`.',
  },
  'no-pools': {
    exit: ['invalid'],
    cause: 'An `openstack` command was run on a site file that has no `openstack` key.',
    fix: '[Describe the machines](openstack.md) under that key.',
  },
  'no-progress': {
    exit: ['failed'],
    cause:
      'The same steps are due again after they ran. Something undoes them, such as a configuration manager, a unit that keeps failing, or someone who changes the Heat stack.',
    fix: 'Run `garboard status`, stop whatever undoes the steps, and run the command again.',
  },
  'no-record': {
    exit: ['failed'],
    cause:
      'The host given to `--from` has no usable record of the cluster. It is a worker or a blank host, or its record is damaged or from a later release.',
    fix: 'Give `--from` another control-plane or etcd host, or use the site file. For a record from a later release, upgrade garboard.',
  },
  'no-space': {
    exit: ['failed'],
    cause: "etcd's database has reached its quota, so etcd accepts no writes.",
    fix: '[Clear the NOSPACE alarm](runbooks/etcd.md#clear-a-nospace-alarm) with `garboard etcd defrag`. If the live data needs the space, raise `etcd.quota` and apply.',
  },
  'no-such-host': {
    exit: ['invalid', 'refused'],
    cause:
      'A name given to `--limit`, `maintain` or `lab` is not a known host, or `recover --member` names no reachable member with usable data.',
    fix: 'Check the spelling. If the host has not joined the cluster yet, run `garboard apply` first.',
  },
  'no-upgrade-path': {
    exit: ['invalid', 'refused'],
    cause: 'No supported series of upgrade steps leads from the running versions to those of the site file.',
    fix: 'Name a patch release of each intermediate Kubernetes minor in `upgrade.via`, or upgrade in smaller steps. For `bundle`, check that `--upgrade-from` is the version that runs now.',
  },
  'no-way-back': {
    exit: ['refused'],
    cause:
      '`adopt --undo` was run on a cluster that was not adopted, whose adoption was finished, or whose certificates from kubeadm have expired.',
    fix: 'Run `garboard adopt --finish` if the adoption is still open.',
  },
  'not-a-backup': {
    exit: ['refused', 'failed'],
    cause: 'The file is not a garboard backup. A bare etcd snapshot is not one.',
    fix: 'Give a file that `garboard backup` or a scheduled backup wrote. Decompress it if it was compressed.',
  },
  'not-a-bundle': {
    exit: ['invalid', 'failed'],
    cause: 'The file is not a garboard bundle.',
    fix: 'Give a file that `garboard bundle` wrote. Decompress it if it was compressed.',
  },
  'not-a-file': {
    exit: ['invalid'],
    cause: 'A path at which garboard keeps one of its own files holds something else, such as a folder or a device.',
    fix: 'Move it away.',
  },
  'not-adopted': {
    exit: ['refused', 'failed'],
    cause: 'The command needs a cluster that garboard has adopted, and this one is not.',
    fix: "For a cluster of kubeadm's, run `garboard apply --allow adopt`.",
  },
  'not-approved': {
    exit: ['refused'],
    cause: 'The plan was not approved, or there is no terminal on which to ask.',
    fix: 'Run the command again and type `yes`, or add `--yes`. `apply` also takes [a saved plan](commands.md#saved-plans).',
  },
  'not-found': {
    exit: ['invalid'],
    cause: 'The host, Node, artifact or route that was asked of `join-script` or the join service does not exist.',
    fix: 'Check the name against the site file or [the routes](serve.md#routes). List a new host with `join: script`, and apply.',
  },
  'not-now': {
    exit: ['refused'],
    cause:
      'A host cannot join by script yet, because an operation such as an upgrade is in progress, or the API or the host is unreachable.',
    fix: 'Wait: [the script](joining.md#the-script) tries again by itself. If it gives up, run `garboard status`.',
  },
  'not-recorded': {
    exit: ['failed'],
    cause: 'No host could record the credential in [the history](security.md#issued-credentials), so none was issued.',
    fix: 'Free some space in `/var/lib/garboard` or `/run` on a control-plane or etcd host, and try again. Until then, root on a control-plane host can use `/etc/kubernetes/admin.conf`.',
  },
  'only-copy': {
    exit: ['refused'],
    cause:
      'The command would remove, replace or stop a host that holds the only replica of a volume, or one that the volume cannot work without.',
    fix: "Bring back the volume's other hosts, or [move the data first](storage.md#removing). If the host is gone for good, give up its data with `--allow abandon-hosts`.",
  },
  'other-cluster': {
    exit: ['refused'],
    cause: 'A host belongs to another cluster.',
    fix: "Check the host's address. To free it, remove it from that cluster or reset that cluster, with that cluster's site file.",
  },
  'other-stack': {
    exit: ['refused'],
    cause: 'The stack file belongs to another Heat stack, project or region, or its stack no longer exists.',
    fix: 'Check the login and `openstack.stack`. If that stack is gone for good, delete [the stack file](openstack.md#the-stack-file).',
  },
  'output-exists': {
    exit: ['invalid'],
    cause: 'The output file already exists, and garboard [does not overwrite it](data-safety.md#on-your-machine).',
    fix: 'Name a new file.',
  },
  'output-incomplete': {
    exit: ['failed'],
    cause: "Standard output or the timeline could not be written. This did not stop the command's work on the hosts.",
    fix: 'Free some space or send the output elsewhere, and run the command again. `garboard history` shows what a run changed.',
  },
  'output-not-private': {
    exit: ['failed'],
    cause:
      'The output holds a secret, and standard output is a file that others can read and whose mode cannot be set to 600.',
    fix: 'Redirect the output to a new file of your own, such as one in your home folder.',
  },
  'output-unwritable': {
    exit: ['failed', 'invalid'],
    cause: 'The output file cannot be written. The exit code is 3 if its folder does not exist.',
    fix: 'Name a file in a folder that you can write to, on a disk with enough free space.',
  },
  'package-unavailable': {
    exit: ['failed'],
    cause: "Packages could not be fetched from a distribution's mirror or from conda-forge.",
    fix: 'Check that your machine reaches the mirror and has its archive key. Or pin a version that exists there, or set `artifacts.source` to `upstream`.',
  },
  'peer-unreachable': {
    exit: ['failed'],
    cause: 'A new etcd host and an existing member cannot reach each other on the peer port. No member was added.',
    fix: 'Open `etcd.peerPort` over TCP between the etcd hosts, in both directions, and apply again.',
  },
  'platform-missing': {
    exit: ['failed'],
    cause: "The registry has the image, but not for the hosts' architecture.",
    fix: 'Copy every platform of the image to your mirror, or choose a version that has this one.',
  },
  'program-failed': {
    exit: ['failed'],
    cause: 'A program that garboard ran on your machine failed or was killed.',
    fix: 'Read its output in the error, fix the cause, and run the command again.',
  },
  'program-missing': {
    exit: ['failed'],
    cause: 'A program that garboard needs, such as `ssh` or `micromamba`, is not installed on your machine.',
    fix: 'Install the program that the error names, or add it to `PATH`.',
  },
  quorum: {
    exit: ['refused'],
    cause: 'etcd has lost quorum, or would lose it if a member were stopped, restarted, added or removed now.',
    fix: 'Bring back, release or replace the members that are down. If a majority is gone for good, [recover from lost quorum](runbooks/etcd.md#recover-from-lost-quorum).',
  },
  'quota-too-small': {
    exit: ['refused'],
    cause:
      "etcd's database, or a backup's, would fill more than 80% of `etcd.quota`. The quota also cannot be lowered while etcd is unreachable.",
    fix: 'Raise `etcd.quota`, or shrink the database first with `garboard etcd defrag`.',
  },
  'rebuild-record': {
    exit: ['refused'],
    cause:
      'No host has a readable record. Either the site file differs from what the hosts run, or a record is valid JSON that breaks the schema and would be lost.',
    fix: 'Use the site file as it was last applied, or correct that record. To [rebuild the record](runbooks/etcd.md#rebuild-the-record) anyway, add `--allow rebuild-record`.',
  },
  'record-lost': {
    exit: ['refused'],
    cause:
      "A host's record is lost or cannot be parsed, and nothing shows that the host belongs to this cluster. Or no host has a readable record, and the site file lacks some of the cluster's hosts.",
    fix: "List all of the cluster's hosts, even failed ones, and use the `.garboard` folder of whoever applied last. If the record still cannot be [rebuilt](runbooks/etcd.md#rebuild-the-record), restore a backup or re-image the host.",
  },
  'record-without-site': {
    exit: ['refused'],
    cause: 'The record of the cluster or the backup does not hold a site that this release can read.',
    fix: 'Use the site file, with `-f`. The next `apply` updates the record.',
  },
  'registry-login': {
    exit: ['failed'],
    cause: 'An image registry requires a login, or rejected the one that was given.',
    fix: 'Set or correct `username` and `password` under [`registries`](artifacts.md#a-private-registry), and check that this user may pull the image.',
  },
  'registry-unusable': {
    exit: ['failed'],
    cause: 'The server does not answer as an OCI registry, or asks for its login over plain HTTP.',
    fix: "Check `artifacts.imagePrefix`, or that `artifacts.imageMirror` is the registry's base URL without `/v2`. Give its token service an https URL, or set `insecure: true` for it.",
  },
  'release-unreadable': {
    exit: ['failed'],
    cause: 'The Secret in which Helm stores a release does not hold a Helm release.',
    fix: 'Inspect the Secret that the error names with `kubectl`. Restore it from a copy, or delete it if that revision is not needed.',
  },
  'remove-host': {
    exit: ['refused'],
    cause: 'A host of the cluster is no longer in the site file, or in its OpenStack pool.',
    fix: 'List it again. To [remove it](runbooks.md#remove-a-host), add `--allow remove-host=HOST`, or list it with `remove: true`.',
  },
  'remove-role': {
    exit: ['refused'],
    cause: 'The site file takes a role away from a host.',
    fix: 'Give the role back. To [remove it](runbooks.md#change-roles), add `--allow remove-role=HOST`.',
  },
  'rename-site': {
    exit: ['refused'],
    cause: "The site file's `name` is not the name of the cluster, or of the site that owns the Heat stack.",
    fix: 'Check that this is the right file. To rename the cluster, add `--allow rename-site`.',
  },
  'renamed-host': {
    exit: ['refused'],
    cause: 'A machine is listed under another name than the one with which it joined. It may be a clone.',
    fix: 'Use its former name in the site file, or re-image it if it is a clone. To rename a host, remove it, apply, and add it again.',
  },
  'reset-unfinished': {
    exit: ['refused'],
    cause: 'A `reset` was started and has not finished.',
    fix: 'Finish it with `garboard reset --allow destroy-cluster`.',
  },
  'restart-pods': {
    exit: ['refused'],
    cause: 'Rotating the CAs or the service-account key must restart the pods that use the API.',
    fix: 'Add `--allow restart-pods`. Disruption budgets are respected.',
  },
  'runtime-unfit': {
    exit: ['failed', 'invalid'],
    cause:
      "The Node.js or the garboard that is running cannot be copied into a bundle (exit 1), or garboard's programs or the file in `artifacts.node` cannot be read for the hosts (exit 3).",
    fix: 'Run a build of garboard, and check `artifacts.node`. To make a bundle, run it with a Node.js release from nodejs.org.',
  },
  'same-machine': {
    exit: ['refused'],
    cause: 'Two hosts of the site file are the same machine.',
    fix: 'Correct the address, or keep only one of them.',
  },
  'secret-missing': {
    exit: ['failed'],
    cause: 'A file for a host needs a secret whose variable or file is not available here.',
    fix: 'Run `garboard apply` where the variable or file that the error names can be read.',
  },
  'site-file-needed': {
    exit: ['refused'],
    cause:
      'A command with `--from` would have to write files or change members, and the record has no secrets or binaries for that.',
    fix: 'Use the site file. If it is lost, `garboard site --from HOST` prints it.',
  },
  'skip-host': {
    exit: ['refused'],
    cause:
      'An upgrade or a rotation would go on without an unreachable host that has neither the etcd nor the control-plane role.',
    fix: 'Make the host reachable, or add `--allow skip-host=HOST`. It then catches up at the first `apply` after its return.',
  },
  'source-unknown': {
    exit: ['invalid'],
    cause:
      '`bundle` does not know where to fetch from, because the site installs from a bundle and has no lock file that names a source.',
    fix: 'Add `--source upstream` or `--source packages`.',
  },
  'stack-deleting': {
    exit: ['refused'],
    cause: 'The Heat stack is partly deleted.',
    fix: 'Finish deleting it with `garboard openstack destroy`.',
  },
  'stack-failed': {
    exit: ['failed'],
    cause:
      'Heat could not create, update or delete the stack, as when a quota is exceeded or a machine did not report that it booted.',
    fix: 'Fix the cause that Heat names, and run the command again. Machines that never became ready are replaced.',
  },
  'stack-file-unreadable': {
    exit: ['invalid'],
    cause: '[The stack file](openstack.md#the-stack-file) is damaged, or is from a later release of garboard.',
    fix: 'Upgrade garboard. Or delete the file, and `garboard openstack apply` writes it again.',
  },
  'stack-invalid': {
    exit: ['invalid'],
    cause: 'Heat rejected the template.',
    fix: 'Check that the cloud has the image, flavor, key, networks and other names under `openstack` in the site file.',
  },
  'stack-output': {
    exit: ['failed'],
    cause: 'An output of the Heat stack holds no usable address.',
    fix: 'Run the command again. If the error returns, inspect the output with `openstack stack output show`.',
  },
  'stack-timeout': {
    exit: ['failed'],
    cause: 'garboard stopped waiting while Heat was still changing the stack.',
    fix: 'Run the command again to follow it. Heat continues by itself.',
  },
  'stack-too-large': {
    exit: ['invalid'],
    cause: 'The template has more bytes or resources than [Heat allows](openstack.md#limits).',
    fix: 'Use fewer and larger machines. Keep `openstack.ca` small, since each machine carries a copy.',
  },
  'stale-plan': {
    exit: ['refused'],
    cause: 'The site file, the cluster or the steps have changed since [the plan was saved](commands.md#saved-plans).',
    fix: 'Save a new plan, and review it.',
  },
  'step-failed': {
    exit: ['failed'],
    cause: 'A step failed with an error that has no code of its own.',
    fix: 'Read the error, fix the cause, and run the command again. `garboard diagnose` gathers the logs.',
  },
  'survivor-unlisted': {
    exit: ['refused'],
    cause: 'An etcd member that may have the newest data is not an etcd host of the site file.',
    fix: 'List it again, and keep every surviving member in the file until etcd is recovered.',
  },
  system: {
    exit: ['failed'],
    cause: 'A system call on your machine failed, as when a disk is full or a permission is missing.',
    fix: 'Fix what the error names, and run the command again.',
  },
  timeout: {
    exit: ['failed'],
    cause: 'A wait for a unit, Node, pod, drain, reboot or join timed out.',
    fix: 'Fix the cause that the error names, and run the command again. If it only needs more time, raise `--timeout`.',
  },
  'too-large': {
    exit: ['invalid'],
    cause: 'The body of a request to the join service is larger than 1 MiB.',
    fix: 'Send a smaller body.',
  },
  'too-many-requests': {
    exit: ['invalid'],
    cause: 'An address has sent the join service too many requests, or too many requests are waiting.',
    fix: 'Wait, and then send at most one request a second.',
  },
  unauthenticated: {
    exit: ['invalid'],
    cause: 'A request to the join service has no token or client certificate, or one that has expired or is not valid.',
    fix: 'Send [a current credential](serve.md#callers). If a new one is rejected too, check the clocks.',
  },
  unfinished: {
    exit: ['refused'],
    cause: 'Another operation, such as an upgrade, a rotation or a restore, was started and has not finished.',
    fix: 'Finish it first, with the command that the refusal names.',
  },
  'unfit-host': {
    exit: ['refused'],
    cause: 'The [preflight](hosts.md#preflight) found something on a host that cannot work.',
    fix: 'Fix what the refusal names on that host, and run the command again.',
  },
  'unit-crashing': {
    exit: ['failed'],
    cause: 'A systemd unit keeps exiting.',
    fix: "Read the unit's log in the error, fix the cause, and run the command again.",
  },
  'unknown-waiver': {
    exit: ['invalid'],
    cause: '`--allow` was given a name that is not a waiver.',
    fix: 'Use one of [the waivers](commands.md#waivers).',
  },
  unreachable: {
    exit: ['failed'],
    cause: 'garboard could not log in to a host as root or with sudo, or lost the connection.',
    fix: 'Check the host, the network, any bastion and [your SSH settings](ssh.md), and run the command again.',
  },
  'unsupported-version': {
    exit: ['invalid'],
    cause: 'This release of garboard does not support that version of Kubernetes.',
    fix: 'Set `versions.kubernetes` to [a supported minor](artifacts.md#which-version-is-installed), or upgrade garboard.',
  },
  usage: {
    exit: ['invalid'],
    cause: 'The command line has an unknown, missing or invalid command, flag or argument.',
    fix: 'Add `--help`, or see [the commands](commands.md).',
  },
  'user-data-too-large': {
    exit: ['invalid'],
    cause: "A machine's user data could be larger than Nova allows.",
    fix: "Keep only the cloud's own CA in `openstack.ca`, and put any others in `trustedCas`.",
  },
  'version-skew': {
    exit: ['refused'],
    cause:
      'The upgrade would leave an unreachable or held Node more than three minors of Kubernetes behind, or more than one upgrade step of containerd.',
    fix: 'Bring back or release that host so that it catches up, remove it from the site file, or upgrade less far.',
  },
  'version-unavailable': {
    exit: ['failed'],
    cause: 'The artifact source or mirror does not have that version of a component.',
    fix: 'Pin a version that it has under `versions`, add the version to your mirror, or set `artifacts.source` to `upstream`.',
  },
  'wrong-method': {
    exit: ['invalid'],
    cause: 'A route of the join service was called with the wrong HTTP method.',
    fix: 'Use the method that [the route](serve.md#routes) takes.',
  },
} satisfies Record<string, Entry>;

export type ErrorCode = keyof typeof ERRORS;
