#!/bin/bash
# Written by garboard. Gives the user etcd what it needs: etcd-user.sh certificates | folders DATA-FOLDER [LOG-FOLDER]
set -euo pipefail

readonly PKI=/etc/kubernetes/pki/etcd COPIES=/run/garboard-etcd

# The originals stay root's. etcd reads a pair at every handshake, so the copies appear by renames, all in one go.
certificates() {
  local new
  new=$(mktemp -d "$COPIES.XXXX")
  install -m 400 -o etcd "$PKI"/{ca.crt,{server,peer}.{crt,key}} "$new/"
  mv -f "$new"/* "$COPIES/"
  rmdir "$new"
}

# A restore, a repair or an etcd that ran as root leaves files of root's.
folders() {
  chown etcd: "$1"
  [[ ! -d $1/member ]] || chown -hR etcd: "$1/member/"
  [[ ! -L $1/member/wal ]] || chown -hR etcd: "$1/member/wal/"
  [[ $# == 1 ]] || chown -hR etcd: "$2/"
}

case $1 in
  certificates | folders) "$@" ;;
  *) exit 2 ;;
esac
