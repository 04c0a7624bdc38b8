cluster-init: true
node-ip: 192.168.20.5
tls-san:
  - k3s.home.example
kubelet-arg:
  - max-pods=200
