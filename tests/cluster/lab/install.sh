#!/bin/bash
# Installs the lab's programs into a folder: install.sh TOOLS_DIR KUBERNETES_VERSION...
set -euo pipefail
tools=$1; shift
here=$(dirname "$(readlink -f "$0")")
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
mkdir -p "$tools/bin" "$tools/libexec"
conda() { micromamba create -y -q -p "$work/$1" -c conda-forge "${@:2}" >/dev/null; }

for version; do
  [ ! -d "$tools/$version" ] || continue
  conda "$version" kubernetes-{server,node,client}="$version"
  mkdir "$work/$version.bin"
  cp "$work/$version"/bin/kube{adm,ctl,let,-apiserver,-controller-manager,-scheduler,-proxy} "$work/$version.bin"
  mv "$work/$version.bin" "$tools/$version"
done
cp "$here/systemctl" "$tools/bin/"
if [ ! -f "$tools/libexec/ngx_stream_module.so" ]; then
  apt-get update -qq
  (cd "$work" && apt-get -qq -o APT::Sandbox::User=root download libnginx-mod-stream && dpkg -x libnginx*.deb stream)
  cp "$work/stream/usr/lib/nginx/modules/ngx_stream_module.so" "$tools/libexec/"
fi
if [ ! -f "$tools/libexec/sshd" ]; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends openssh-client libwrap0 >/dev/null
  (cd "$work" && apt-get -qq -o APT::Sandbox::User=root download openssh-server && dpkg -x openssh-server*.deb ssh && rm openssh-server*.deb)
  cp "$work/ssh/usr/sbin/sshd" "$tools/libexec/"
fi
if [ ! -f "$tools/libexec/keepalived" ]; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends libnl-genl-3-200 libsnmp40 libglib2.0-0 liblua5.3-0 libopentracing-c-wrapper0 >/dev/null
  (cd "$work" && apt-get -qq -o APT::Sandbox::User=root download keepalived haproxy &&
    for package in keepalived*.deb haproxy*.deb; do dpkg -x "$package" balancers && rm "$package"; done)
  cp "$work"/balancers/usr/sbin/{haproxy,keepalived} "$tools/libexec/"
fi
[ ! -f "$tools/containerd.toml" ] || exit 0

apt-get update -qq
apt-get install -y -qq --no-install-recommends iproute2 iptables conntrack jq openssl curl >/dev/null
conda addons cni-plugins coredns
cp -r "$work/addons/lib/cni" "$tools/"
cp "$work/addons/bin/coredns" "$tools/libexec/"

# Debian 12's etcd 3.4 lacks the health endpoints that kubeadm probes, so etcd comes from Debian 13.
cd "$work"
mkdir -p lists/partial cache sources
sed -n '1,/^$/p' /etc/apt/sources.list.d/debian.sources | sed 's/^Suites:.*/Suites: trixie/' >sources/trixie.sources
trixie=(-qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$work/sources"
  -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work/cache" -o APT::Sandbox::User=root)
apt-get "${trixie[@]}" update
apt-get "${trixie[@]}" download etcd-server etcd-client
apt-get -qq -o APT::Sandbox::User=root download containerd runc nginx
for package in ./*.deb; do dpkg -x "$package" debs; done
cp debs/usr/bin/{containerd,containerd-shim-runc-v2,ctr,etcdctl,etcdutl} debs/usr/sbin/nginx "$tools/bin/"
cp debs/usr/bin/etcd debs/usr/sbin/runc "$tools/libexec/"

cat >"$tools/bin/runc" <<'END'
#!/bin/sh
exec /opt/lab/libexec/runc --rootless=true "$@"
END
cat >"$tools/bin/etcd" <<'END'
#!/bin/bash
# etcd 3.5 under manifests written for 3.6: leave out the flags that only 3.6 knows.
flags=()
for flag; do [[ $flag == --feature-gates=* || $flag == --watch-progress-notify-interval=* ]] || flags+=("$flag"); done
exec /opt/lab/libexec/etcd "${flags[@]}"
END
cat >"$tools/bin/coredns" <<'END'
#!/bin/bash
# CoreDNS 1.8 under a Corefile written for 1.11: leave out the cache options that it lacks.
grep -vE '^ *disable (success|denial)' "$2" >/dev/shm/Corefile
exec /opt/lab/libexec/coredns -conf /dev/shm/Corefile
END
chmod +x "$tools"/bin/*
printf '#include <signal.h>\n#include <unistd.h>\nvoid q(int s){_exit(0);}\nint main(){signal(SIGTERM,q);for(;;)pause();}\n' |
  gcc -static -Os -s -x c -o "$tools/libexec/pause" -

"$tools/bin/ctr" oci spec | jq 'del(.process.rlimits, .linux.resources, .linux.cgroupsPath) | .mounts += (
  ["/usr/bin", "/usr/sbin", "/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/etc/alternatives", "/opt/lab"]
  | map({destination: ., source: ., type: "bind", options: ["rbind", "ro"]}))' >"$tools/spec.json"
cat >"$tools/containerd.toml" <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:lab"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
enable_unprivileged_ports = true
cni.bin_dir = "/opt/lab/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "/opt/lab/spec.json"
END
