import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestLab } from '../lab/lab.ts';

// The lab's hosts share the machine's disk, which no test may fill. So each gets one of its own for /var/lib and /opt.
const OWN_DISK = `export DEBIAN_FRONTEND=noninteractive
apt-get update > /dev/null 2>&1; apt-get install --yes e2fsprogs libfaketime > /dev/null 2>&1
mkfs.ext4 -qF -m 0 /dev/disk1; mkdir /disk; mount /dev/disk1 /disk; cp -a /var/lib /opt /disk; umount /disk
cat > /etc/systemd/system/own-disk.service <<'END'
[Unit]
DefaultDependencies=no
Before=local-fs.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -ec 'mount /dev/disk1 /disk; mount --bind /disk/lib /var/lib; mount --bind /disk/opt /opt'
[Install]
WantedBy=sysinit.target
END
systemctl enable --quiet --now own-disk`;

/** A lab that keeps all that garboard printed, and whose hosts have disks that can be filled. */
export class WatchedLab extends TestLab {
  readonly transcript: string[] = [];

  override startWith(siteFile: string, ...args: string[]) {
    const running = super.startWith(siteFile, ...args);
    const heading = `${new Date().toISOString()} garboard ${args.join(' ')}`;
    // To print a key is that command's job.
    if (args[0] !== 'kubeconfig')
      void running.result.then(({ code, all }) => this.transcript.push(`${heading}\n${all}=> ${code}\n`));
    return running;
  }

  async addDisks() {
    const hosts = Object.keys(this.ips);
    // Two that look for a free loop device at once may find the same.
    for (const host of hosts) await this.act('disk', host);
    await Promise.all(hosts.map((host) => this.ssh(host, OWN_DISK)));
  }

  async reimage(host: string) {
    await this.act('wipe', host);
    await this.ssh(host, OWN_DISK);
  }

  async saveEvidence(folder: string, story: string[]) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    await this.garboard('diagnose', '--output', join(folder, 'diagnosis.tar.gz'));
    for (const host of Object.keys(this.ips)) {
      const journal = await this.trySsh(host, 'journalctl --no-pager -o short-iso-precise --since -15min');
      writeFileSync(join(folder, `${host}.journal`), journal.all);
    }
    writeFileSync(join(folder, 'rounds.txt'), `${story.join('\n')}\n`);
    writeFileSync(join(folder, 'commands.txt'), this.transcript.join('\n'));
  }
}
