# shellcheck shell=bash
# Without quorum the member list cannot be changed, so every member is rebuilt from one database: the one with the
# highest revision. Each member offers its own in the handoff folder, which travels from node to node.
#
# $HANDOFF/REVISION.db   the best database so far
# $HANDOFF/offered       the members that have been compared

HANDOFF=/var/lib/kdoctor/handoff/$PLAN

# The mark is inside the data, so it appears and disappears with it.
restored() { [[ -f $(etcd_data)/member/kdoctor-$PLAN ]]; }

require_etcdutl() {
  find_etcd_tool etcdutl ||
    fail "etcdutl is needed, and neither PATH nor ctr and the etcd image provide it. Install the release that etcd runs"
}

# require_handoff MEMBER...: these members' scripts have run, and their folder was copied here.
require_handoff() {
  local member
  ! restored || return 0
  for member; do
    grep -qsxF -- "$member" "$HANDOFF/offered" ||
      fail "nothing from $member is in $HANDOFF. Run the scripts in order, copying ${HANDOFF%/*}/ from each node to the next"
  done
  (cd "$HANDOFF" && sha256sum --status -c "$(best_revision).sha256") || fail "the database in $HANDOFF is damaged. Copy it again"
}

best_revision() {
  find "$HANDOFF" -name '*.sha256' | sed -E 's|.*/([0-9]+)\.sha256|\1|' | sort -n | tail -n 1
}

# Copies this member's database to $BACKUP/own.db, and prints its revision.
own_revision() {
  cp "$(etcd_data)/member/snap/db" "$BACKUP/own.db"
  "$ETCD_TOOLS" etcdutl snapshot status "$BACKUP/own.db" -w json | grep -oE '"revision":[0-9]+' | cut -d : -f 2
}

offer_database() {
  local revision best
  if restored; then
    say "this member is already restored"
    return
  fi
  mkdir -p "$HANDOFF"
  revision=$(own_revision) || fail "etcdutl cannot read this member's database"
  best=$(best_revision)
  if ((revision > ${best:--1})); then
    mv "$BACKUP/own.db" "$HANDOFF/$revision.db"
    (cd "$HANDOFF" && sha256sum "$revision.db" >checksum.partial && mv checksum.partial "$revision.sha256")
    [[ -z $best ]] || rm -f "$HANDOFF/$best".{sha256,db}
  fi
  rm -f "$BACKUP/own.db"
  flag etcd name >>"$HANDOFF/offered"
  say "this member is at revision $revision; the highest so far is $(best_revision)"
}

# restore_database PEER_URL NAME=URL...
restore_database() {
  local url=$1 data best revision bump=()
  shift
  if restored; then
    say "this member is already restored"
    return
  fi
  data=$(etcd_data) best=$(best_revision)
  if [[ -d $data/member ]]; then
    revision=$(own_revision) || fail "etcdutl cannot read this member's database"
    ((revision <= best)) || fail "this member went on to revision $revision after $best was chosen. Start again from the first script"
  fi
  # Clients may have seen a later revision than any database holds. A jump ahead makes them all list again.
  if grep -q -- --bump-revision <<<"$("$ETCD_TOOLS" etcdutl snapshot restore --help)"; then
    bump=(--bump-revision 1000000000 --mark-compacted)
  fi
  cp "$HANDOFF/$best.db" "$BACKUP/own.db"
  rm -rf "$data/kdoctor.partial"
  # The token gives the cluster a new identity, so that a member with old data cannot join it.
  "$ETCD_TOOLS" etcdutl snapshot restore "$BACKUP/own.db" --skip-hash-check "--data-dir=$data/kdoctor.partial" \
    "--name=$(flag etcd name)" "--initial-advertise-peer-urls=$url" "--initial-cluster=$(printf '%s\n' "$@" | paste -sd ,)" \
    "--initial-cluster-token=kdoctor-$PLAN" "${bump[@]}" >"$SCRATCH/restore.log" 2>&1 ||
    fail "etcdutl could not restore the database: $(tail -n 3 "$SCRATCH/restore.log")"
  touch "$data/kdoctor.partial/member/kdoctor-$PLAN"
  chown -R --reference="$BACKUP/etcd/member" "$data/kdoctor.partial/member"
  let_undo_restore_etcd
  sync
  [[ ! -d $data/member ]] || mv -T "$data/member" "$(mktemp -d "$data/member.before.XXXX")"
  mv "$data/kdoctor.partial/member" "$data/member"
  rmdir "$data/kdoctor.partial"
  rm "$BACKUP/own.db"
  say "restored revision $best; the old data is in $data/member.before.*"
}

# The database holds every Secret, so it must not travel on to the workers.
clear_handoff() {
  rm -rf "$HANDOFF"
  say "removed $HANDOFF here; remove it from the other control planes too"
}
