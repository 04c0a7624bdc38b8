#!/bin/bash
# Packs a static kdoctor binary into a .deb and an .rpm in FOLDER, with its man pages, completions and systemd units.
# It needs dpkg-deb and rpmbuild, which Debian has in dpkg and rpm.
set -euo pipefail
shopt -s nullglob
[[ $# == 2 ]] || { echo "usage: $0 BINARY FOLDER" >&2; exit 2; }

top=$(cd "$(dirname "$0")/../.." && pwd)
binary=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
version=$("$binary" --version)
version=${version#kdoctor }
# To both package managers a tilde, and not a dash, marks a version that comes before its release.
package_version=${version//-/\~}
summary="Finds and repairs what an address or name change breaks in Kubernetes"
description=$(sed -n 's/^description = "\(.*\)"$/\1./p' "$top/Cargo.toml" | fold --spaces --width=76 | sed 's/ $//')
units=("$top"/deploy/{monitoring,systemd}/*.{service,timer})
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

# stage ROOT ZSH_FOLDER: the files of a package. The two families differ only in where zsh looks.
stage() {
  local usr=$1/usr unit
  mkdir -p "$usr"/share/{bash-completion/completions,fish/vendor_completions.d,"zsh/$2"} "$usr/lib/systemd/system-preset"
  install -D -m 755 "$binary" "$usr/bin/kdoctor"
  "$binary" completions bash >"$usr/share/bash-completion/completions/kdoctor"
  "$binary" completions fish >"$usr/share/fish/vendor_completions.d/kdoctor.fish"
  "$binary" completions zsh >"$usr/share/zsh/$2/_kdoctor"
  "$binary" man "$usr/share/man/man1"
  gzip --best --no-name "$usr"/share/man/man1/*
  install -D -m 644 -t "$usr/share/doc/kdoctor" "$top"/{README,CHANGELOG,CONTRIBUTING,SECURITY}.md
  install -D -m 644 "$top/LICENSE" "$usr/share/doc/kdoctor/copyright"
  cp -R "$top/docs" "$usr/share/doc/kdoctor"
  install -D -m 644 -t "$usr/share/kdoctor" "$top"/deploy/monitoring/alerts.yml
  install -D -m 644 -t "$usr/lib/systemd/system" "${units[@]}"
  # At a machine's first boot, as from an image, systemd enables every unit that no preset disables.
  for unit in "${units[@]##*/}"; do
    echo "disable $unit"
  done >"$usr/lib/systemd/system-preset/80-kdoctor.preset"
}

reload_script() {
  echo '[ ! -d /run/systemd/system ] || systemctl daemon-reload || true'
}

# A unit of the same name in /etc is the operator's own, unless it is a mere copy.
# Only timers are stopped, since a repair must run to its end.
disable_script() {
  cat <<SCRIPT
command -v systemctl >/dev/null || exit 0
for unit in ${units[*]##*/}; do
  own=/etc/systemd/system/\$unit
  [ ! -e "\$own" ] || cmp -s "\$own" "/usr/lib/systemd/system/\$unit" || continue
  systemctl --quiet disable "\$unit" || true
  rm -f "\$own"
  case \$unit in *.timer) [ ! -d /run/systemd/system ] || systemctl stop "\$unit" || true ;; esac
done
SCRIPT
}

pack_deb() {
  local root=$work/deb architecture
  architecture=$(dpkg --print-architecture)
  stage "$root" vendor-completions
  mkdir "$root/DEBIAN"
  cat >"$root/DEBIAN/control" <<CONTROL
Package: kdoctor
Version: $package_version
Architecture: $architecture
Maintainer: The kdoctor project
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Section: admin
Priority: optional
Description: $summary
 ${description//$'\n'/$'\n' }
CONTROL
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  printf '#!/bin/sh\nset -e\n%s\n' "$(reload_script)" | tee "$root/DEBIAN/postrm" >"$root/DEBIAN/postinst"
  # shellcheck disable=SC2016 # $1 is the script's own argument.
  printf '#!/bin/sh\nset -e\n[ "$1" = remove ] || exit 0\n%s\n' "$(disable_script)" >"$root/DEBIAN/prerm"
  chmod 755 "$root"/DEBIAN/{postinst,prerm,postrm}
  # Ubuntu would choose zstd, which Debian 11 cannot unpack.
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/package.deb" >/dev/null
  publish "$work/package.deb" "kdoctor_${version}_$architecture.deb"
}

pack_rpm() {
  local root=$work/rpm
  stage "$root" site-functions
  cat >"$work/kdoctor.spec" <<SPEC
Name: kdoctor
Version: $package_version
Release: 1
Summary: $summary
License: Apache-2.0
AutoReqProv: no
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%description
$description

%install
cp -a "$root/." %{buildroot}

%post
$(reload_script)

%preun
[ "\$1" = 0 ] || exit 0
$(disable_script)

%postun
$(reload_script)

%files
%doc /usr/share/doc/kdoctor
/usr/share/kdoctor
$(find "$root" -type f ! -path "$root/usr/share/doc/*" ! -path "$root/usr/share/kdoctor/*" -printf '/%P\n' | sort)
SPEC
  rpmbuild --quiet -bb --define "_topdir $work/rpmbuild" "$work/kdoctor.spec" >&2
  publish "$work"/rpmbuild/RPMS/*/*.rpm "kdoctor-$version-1.$(uname -m).rpm"
}

# publish FILE NAME
publish() {
  mv "$1" "$folder/$2"
  (cd "$folder" && sha256sum "$2" >"$2.sha256")
  echo "$folder/$2"
}

pack_deb
pack_rpm
