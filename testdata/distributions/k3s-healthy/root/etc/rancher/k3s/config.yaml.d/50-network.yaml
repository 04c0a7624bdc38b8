node-ip: 192.168.20.11
tls-san+:
  - 192.168.20.11
etcd-arg:
  - listen-metrics-urls=http://192.168.20.11:2381
