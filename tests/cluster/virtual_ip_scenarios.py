"""Three control planes behind real keepalived and haproxy, set up as kubeadm's guide to high availability has it."""

from __future__ import annotations

import subprocess

import shapes
from cluster import KUBELAB, Cluster, eventually, expect
from kdoctor import Kdoctor
from outcome import expect_data, expect_repaired
from registry import scenario
from remote import Remote

OLD = {"cp1": "192.168.64.11", "cp2": "192.168.64.12", "cp3": "192.168.64.13"}
NEW = {node: address.replace("192.168.64.", "10.20.0.") for node, address in OLD.items()}
OLD_VIRTUAL, NEW_VIRTUAL = "192.168.64.100", "10.20.0.100"
MOVE = ("--move", "192.168.64.0/24=10.20.0.0/24")
CHECK_SCRIPT = "/usr/local/bin/check-api"

KEEPALIVED = """\
global_defs {{
  script_user root
}}
vrrp_script check_api {{
  script "{script}"
  interval 3
  weight -20
  fall 3
  rise 2
}}
vrrp_instance API {{
  state BACKUP
  interface eth0
  virtual_router_id 51
  priority {priority}
  advert_int 1
  unicast_src_ip {address}
  unicast_peer {{
    {peers}
  }}
  virtual_ipaddress {{
    {virtual}/24
  }}
  track_script {{
    check_api
  }}
}}
"""

CHECK = f"""\
if ip address | grep -q {OLD_VIRTUAL}; then
  curl -sfk --max-time 3 https://{OLD_VIRTUAL}:8443/livez -o /dev/null
fi"""

HAPROXY = """\
defaults
  mode tcp
  retries 3
  option redispatch
  timeout connect 1s
  timeout client 1h
  timeout server 1h
listen api
  bind *:8443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s
""" + "".join(f"  server {node} {address}:6443\n" for node, address in OLD.items())

# It follows the node's admin.conf, as a client does whose owner switches when told. A line says how each second went.
CLIENT = """\
count=0
while [ ! -e /root/stop ]; do
  count=$((count + 1)) started=$(date +%s) outcome=failed
  while [ $(($(date +%s) - started)) -le 5 ]; do
    server=$(sed -n 's/ *server: //p' /etc/kubernetes/admin.conf)
    call="curl -fsS -m 2 --cacert /etc/kubernetes/pki/ca.crt --cert /root/admin.pem"
    map=$server/api/v1/namespaces/default/configmaps/keepsake
    $call -o /dev/null -X PATCH -H content-type:application/merge-patch+json -d '{"data":{"count":"'$count'"}}' $map &&
      $call $map | grep -q '"count": "'$count'"' && outcome=ok && break
    sleep 0.2
  done
  echo "$outcome $server $(date +%T)"
  sleep 1
done"""


def behind_virtual_ip(cluster: Cluster) -> None:
    for priority, (node, address) in enumerate(OLD.items()):
        cluster.boot(node, address)
        peers = "\n    ".join(other for other in OLD.values() if other != address)
        settings = {"script": CHECK_SCRIPT, "priority": 110 - priority, "address": address, "virtual": OLD_VIRTUAL}
        cluster.write(node, "/etc/keepalived/keepalived.conf", KEEPALIVED.format(peers=peers, **settings))
        cluster.write_program(node, CHECK_SCRIPT, CHECK)
        cluster.write(node, "/etc/haproxy/haproxy.cfg", HAPROXY)
        keepalived = "exec /opt/lab/libexec/keepalived --dont-fork -l --vrrp --pid /run/keepalived.master"
        cluster.write_program(node, "/etc/lab/keepalived", keepalived)
        haproxy = "exec /opt/lab/libexec/haproxy -W -db -n 1000 -p /run/haproxy.master -f /etc/haproxy/haproxy.cfg"
        cluster.write_program(node, "/etc/lab/haproxy", haproxy)
        cluster.write_program(node, "/etc/lab/haproxy.reload", "kill -USR2 $(cat /run/haproxy.master)")
        cluster.from_now_on(node, "systemctl start haproxy; systemctl start keepalived")
    shapes.init(cluster, "--endpoint", f"{OLD_VIRTUAL}:8443")
    for node in ("cp2", "cp3"):
        cluster.lab("join", node, "cp1", "--control-plane")


def expect_endpoint(cluster: Cluster, virtual: str, gone: str) -> None:
    for node in cluster.addresses:
        cluster.run(node, "kubectl", f"--server=https://{virtual}:8443", "get", "--raw", "/readyz")
        expect(gone not in cluster.run(node, "ip", "address"), f"{node} still holds {gone}")
        expect(gone not in cluster.file(node, CHECK_SCRIPT).read_text(), f"the script on {node} still tests {gone}")


@scenario(behind_virtual_ip)
def virtual_ip(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """Three control planes behind keepalived change their subnet with one command, and go back with --undo."""
    cluster.reboot(**NEW)
    remote = Remote(kdoctor)
    nodes = remote.through_lab()
    flag = f"--move {OLD_VIRTUAL}=NEW"
    expect(flag in " ".join(remote.run("scan", *nodes, exits=1).split()), "the scan does not ask for the virtual IP")
    expect(flag in remote.repair(*nodes, exits=2), "the repair does not ask for the virtual IP")
    remote.repair(*nodes, *MOVE)
    expect_endpoint(cluster, NEW_VIRTUAL, OLD_VIRTUAL)
    remote.expect_live_yes()
    expect_repaired(kdoctor)

    cluster.reboot(**OLD)
    remote.run("repair", "--yes", "--undo", "--force", *nodes)
    expect_endpoint(cluster, OLD_VIRTUAL, NEW_VIRTUAL)
    cluster.wait_until_healthy()
    expect_data(cluster)


@scenario(behind_virtual_ip)
def no_outage(cluster: Cluster, kdoctor: Kdoctor) -> None:
    """The same cluster moves while it has both addresses, and a client that writes each second never fails."""
    cluster.power_off()
    for node, address in OLD.items():
        cluster.lab("boot", node, f"{address}/24", f"{NEW[node]}/24")
    cluster.wait_until_healthy()
    credentials = "sed -n 's/ *client-.*-data: //p' /etc/kubernetes/admin.conf | base64 -di >/root/admin.pem"
    cluster.run("cp1", "sh", "-c", credentials)
    remote = Remote(kdoctor)
    command = [str(KUBELAB), "exec", "cp1", "sh", "-c", CLIENT]
    with subprocess.Popen(command, env=cluster.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
        try:
            printed = remote.repair(*remote.through_lab(), *MOVE)
        finally:
            cluster.write("cp1", "/root/stop", "")
        seconds = client.communicate()[0].decode()
    expect("failed https" not in seconds, f"the client failed:\n{seconds}")
    expect(OLD_VIRTUAL in seconds and NEW_VIRTUAL in seconds, "the client did not see the move")
    print(f"the client made {seconds.count('ok ')} writes and reads", flush=True)
    expect(f"remove {OLD['cp1']} from cp1" in " ".join(printed.split()), "the plan names no address to remove")
    expect_endpoint(cluster, NEW_VIRTUAL, OLD_VIRTUAL)

    for node, address in OLD.items():
        cluster.run(node, "sh", "-c", f"ip address del {address}/24 dev eth0; ip route replace default via 10.20.0.1")
    cluster.addresses.update(NEW)
    eventually("the cluster works without its old addresses", lambda: not cluster.faults(), 240)
    remote.expect_live_yes()
    expect_repaired(kdoctor)
