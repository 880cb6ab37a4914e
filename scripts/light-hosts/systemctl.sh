#!/bin/bash
# Stands in for systemctl on a light host: every unit of garboard's runs, and every command succeeds.
case " $* " in
  *' is-active '* | *' is-enabled '*)
    for word in "$@"; do
      [[ $word == *.service || $word == firewalld ]] || continue
      [[ -e /etc/systemd/system/$word ]] || exit 3
      [[ $* == *--quiet* ]] || echo active
    done
    ;;
  *' show '*) printf '%s\n' LoadState=loaded NeedDaemonReload=no ActiveState=active Job= NRestarts=0 ;;
esac
