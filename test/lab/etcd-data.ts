import type { TestLab } from './lab.ts';

export const MEMBER = '/var/lib/etcd/member';

/** Overwrites a text in the member's database, in place. A member that runs has the file mapped, and serves the new text. */
export const overwriteInDatabase = (lab: TestLab, host: string, text: string, replacement: string) =>
  lab.ssh(
    host,
    `# A commit meanwhile may copy the page.
    while grep -aq ${text} ${MEMBER}/snap/db; do
      for offset in $(grep -abo ${text} ${MEMBER}/snap/db | cut -d : -f 1); do
        printf ${replacement} | dd of=${MEMBER}/snap/db bs=1 seek=$offset conv=notrunc status=none
      done
      sleep 0.3
    done
    grep -aq ${replacement} ${MEMBER}/snap/db`,
  );

/** Writes values of 1 MB outside Kubernetes' keys, until there are that many or etcd takes no more. */
export const fillEtcd = (lab: TestLab, megabytes: number) =>
  lab.ssh(
    'cp1',
    `. /etc/garboard/etcdctl.env
    for key in $(seq ${megabytes}); do head -c 1000000 /dev/zero | tr '\\0' x | etcdctl put "filler/$RANDOM$key" || break; done`,
  );
