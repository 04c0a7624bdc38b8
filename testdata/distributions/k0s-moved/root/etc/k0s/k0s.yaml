apiVersion: k0s.k0sproject.io/v1beta1
kind: ClusterConfig
metadata:
  name: k0s
spec:
  api:
    address: 172.20.4.10
    externalAddress: 172.20.4.100
    sans:
    - 172.20.4.10
    - 172.20.4.100
  network:
    podCIDR: 10.244.0.0/16
    serviceCIDR: 10.96.0.0/12
    controlPlaneLoadBalancing:
      enabled: true
      type: Keepalived
      keepalived:
        vrrpInstances:
        - virtualIPs: ["172.20.4.100/24"]
  storage:
    type: etcd
    etcd:
      peerAddress: 172.20.4.10
