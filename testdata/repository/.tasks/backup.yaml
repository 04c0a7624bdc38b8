tasks:
  snapshot:
    cmd: ssh 192.168.40.12 k3s etcd-snapshot save
