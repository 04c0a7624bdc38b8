#!/bin/sh
# Starts kdoctor's agent on a node. A shell may read ahead on its input, so all of this is one command, and nothing
# more is sent until it asks.
{
  folder=
  trap 'cd /; rm -rf "$folder"' EXIT
  trap 'exit 130' INT TERM HUP PIPE

  kdoctor=$(command -v kdoctor)
  # A hardened node, and any of kind's, lets no program run from /tmp.
  for parent in "${TMPDIR:-/tmp}" /var/tmp "${HOME:-/var/lib}"; do
    folder=$(mktemp -d "$parent/kdoctor.XXXXXX" 2>/dev/null) || continue
    echo '#!/bin/sh' >"$folder/kdoctor" && chmod 700 "$folder/kdoctor" && "$folder/kdoctor" 2>/dev/null && break
    rm -rf "$folder"
    folder=
  done
  if [ -n "$folder" ]; then why='none at hand is built for it'; else why='no folder lets a program run'; fi

  # It asks for one program after another. A length of 0 says that none is left.
  while [ -n "$folder" ] && printf '\n%s %s\n' '@ASK@' "$(uname -sm)" && read -r length && [ "$length" != 0 ]; do
    head -c "$length" | gzip -d >"$folder/kdoctor" || exit 2
    if said=$("$folder/kdoctor" --version 2>&1 >/dev/null </dev/null); then
      kdoctor=$folder/kdoctor
      break
    fi
    why=$(printf '%s\n' "${said:-it ended without a word}" | head -n 1)
  done

  if [ -z "$kdoctor" ]; then
    echo "no kdoctor runs there ($(uname -sm)): $why. Name a static Linux build for it with --agent FILE" >&2
  elif [ "$(id -u)" = 0 ]; then
    "$kdoctor" agent
  else
    sudo -n "$kdoctor" agent
  fi
  exit
}
