# shellcheck shell=bash disable=SC2034
# Backups, the only way in which a script changes a file, and the way back.
#
# $BACKUP/files     each file as it was before its first change
# $BACKUP/etcd      etcd's data, on a control plane
# $BACKUP/objects   each ConfigMap as it was
# $BACKUP/created   files that the repair made
# $BACKUP/watched   every file that a step looked at
# $BACKUP/settled   their checksums when the node was started again

back_up() {
  # The same move can happen twice. A finished repair whose files have changed since is an earlier one.
  if [[ -f $BACKUP/settled ]] && ! settled; then
    mv -T "$BACKUP" "$(mktemp -d "$BACKUP.earlier.XXXX")"
  fi
  mkdir -p "$BACKUP/files"
  BACKED_UP=yes
  if [[ ! -d $BACKUP/kubernetes ]]; then
    rm -rf "$BACKUP/kubernetes.partial"
    mkdir "$BACKUP/kubernetes.partial"
    # kubeadm keeps a copy of etcd's data in tmp/ after each upgrade.
    find /etc/kubernetes/ -mindepth 1 -maxdepth 1 ! -name tmp -exec cp -a -t "$BACKUP/kubernetes.partial" {} +
    mv "$BACKUP/kubernetes.partial" "$BACKUP/kubernetes"
  fi
  watch_file /etc/kubernetes/kubelet.conf
  say "$BACKUP"
}

watch_file() { printf '%s\0' "$1" >>"$BACKUP/watched"; }

# Whether this repair already ran to the node's restart, and nothing changed since.
settled() { [[ -f $BACKUP/settled ]] && sha256sum --status -c "$BACKUP/settled" 2>/dev/null; }

settle() {
  sort -zu "$BACKUP/watched" | xargs -0 sha256sum -- >"$BACKUP/settled.partial"
  mv "$BACKUP/settled.partial" "$BACKUP/settled"
}

keep_original() {
  local copy=$BACKUP/files$1
  rm -f "$BACKUP/settled"
  if [[ ! -e $1 ]]; then
    printf '%s\0' "$1" >>"$BACKUP/created"
  elif [[ ! -e $copy ]]; then
    mkdir -p "${copy%/*}"
    cp -pL -- "$1" "$BACKUP/file.partial"
    sync "$BACKUP/file.partial"
    mv "$BACKUP/file.partial" "$copy"
  fi
}

# put_file SOURCE TARGET: in one step, keeping TARGET's owner and mode. The kubelet ignores a name with a leading dot.
put_file() {
  local target partial
  target=$(readlink -f -- "$2")
  rm -f -- "${target%/*}"/.kdoctor.??????
  partial=$(mktemp "${target%/*}/.kdoctor.XXXXXX")
  if [[ -e $target ]]; then cp -a -- "$target" "$partial"; else cp -a -- "$1" "$partial"; fi
  cat -- "$1" >"$partial"
  sync "$partial"
  # In a container /etc/hosts is a mount, which can only be written in place.
  mv -f -- "$partial" "$target" 2>/dev/null || { cat -- "$1" >"$target" && rm -f -- "$partial"; }
}

# replace_file SOURCE TARGET
replace_file() {
  watch_file "$2"
  ! cmp -s -- "$1" "$2" || return 0
  keep_original "$2"
  put_file "$1" "$2"
  say "changed $2"
}

undo() {
  local copy file
  require_node
  find_runtime
  [[ -d $BACKUP ]] || fail "there is no backup in $BACKUP"
  BACKED_UP=yes
  step "Put back what $BACKUP holds"
  rm -f "$BACKUP/settled"
  stop_node etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy
  while IFS= read -r -d '' copy; do
    file=${copy#"$BACKUP/files"}
    put_file "$copy" "$file"
    stop_readers "$file"
    say "restored $file"
  done < <(find "$BACKUP/files" -type f -print0)
  [[ ! -f $BACKUP/created ]] || xargs -0 rm -f -- <"$BACKUP/created"
  if [[ -f $BACKUP/etcd.undo ]]; then
    file=$(<"$BACKUP/etcd.undo")
    [[ ! -d $file/member ]] || mv -T "$file/member" "$(mktemp -d "$file/member.undone.XXXX")"
    cp -a "$BACKUP/etcd/member" "$file/"
    say "restored etcd's data; the newer data is in $file/member.undone.*"
  elif [[ -d $BACKUP/objects ]]; then
    say "the ConfigMaps as they were are in $BACKUP/objects; they were not put back"
  fi
  systemctl daemon-reload
  systemctl start kubelet
  mv -T "$BACKUP" "$(mktemp -d "$BACKUP.undone.XXXX")"
  unset BACKED_UP
}
