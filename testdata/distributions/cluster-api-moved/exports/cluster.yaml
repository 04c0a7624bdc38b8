apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: shop
  namespace: fleet
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [192.168.0.0/16]
    services:
      cidrBlocks: [10.128.0.0/12]
  controlPlaneEndpoint:
    host: 10.90.1.5
    port: 6443
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata:
  name: shop
  namespace: fleet
  labels:
    cluster.x-k8s.io/cluster-name: shop
spec:
  replicas: 3
  version: v1.31.4
  kubeadmConfigSpec:
    clusterConfiguration:
      etcd:
        external:
          endpoints:
          - https://10.90.1.31:2379
          - https://10.90.1.32:2379
          - https://10.90.1.33:2379
