#!/bin/sh
# Starts kdoctor's agent on a node. A shell may read ahead on its input, so all of this is one command, and nothing
# more is sent until it asks.
{
  folder=
  trap 'cd /; rm -rf "$folder"' EXIT
  trap 'exit 130' INT TERM HUP PIPE

  kdoctor=$(command -v kdoctor)
  if [ "$(uname -sm)" = '@MACHINE@' ]; then
    # A hardened node, and any of kind's, lets no program run from /tmp.
    for parent in "${TMPDIR:-/tmp}" /var/tmp "${HOME:-/var/lib}"; do
      folder=$(mktemp -d "$parent/kdoctor.XXXXXX" 2>/dev/null) || continue
      echo '#!/bin/sh' >"$folder/kdoctor" && chmod 700 "$folder/kdoctor" && "$folder/kdoctor" 2>/dev/null && break
      rm -rf "$folder"
      folder=
    done
  fi
  if [ -n "$folder" ]; then
    printf '\n%s\n' '@ASK@'
    read -r length
    head -c "$length" | gzip -d >"$folder/kdoctor" || exit 2
    if "$folder/kdoctor" --version >/dev/null 2>&1; then kdoctor=$folder/kdoctor; fi
  fi

  if [ -z "$kdoctor" ]; then
    echo "this kdoctor cannot run there ($(uname -sm)), and the node has none of its own; install one" >&2
  elif [ "$(id -u)" = 0 ]; then
    "$kdoctor" agent
  else
    sudo -n "$kdoctor" agent
  fi
  exit
}
