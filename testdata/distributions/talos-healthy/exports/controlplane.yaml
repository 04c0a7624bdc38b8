version: v1alpha1
machine:
  type: controlplane
  certSANs:
    - 10.6.0.10
  kubelet:
    nodeIP:
      validSubnets:
        - 10.6.0.0/24
  network:
    hostname: talos-1
    interfaces:
      - interface: eth0
        addresses:
          - 10.6.0.11/24
        routes:
          - network: 0.0.0.0/0
            gateway: 10.6.0.1
        vip:
          ip: 10.6.0.10
    nameservers:
      - 1.1.1.1
cluster:
  clusterName: lab
  controlPlane:
    endpoint: https://10.6.0.10:6443
  etcd:
    advertisedSubnets:
      - 10.6.0.0/24
  network:
    podSubnets:
      - 10.244.0.0/16
    serviceSubnets:
      - 10.96.0.0/12
