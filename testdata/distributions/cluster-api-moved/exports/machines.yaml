apiVersion: v1
kind: List
items:
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: Machine
  metadata:
    name: shop-etcd-a
    namespace: fleet
    labels:
      cluster.x-k8s.io/cluster-name: shop
      cluster.x-k8s.io/etcd-cluster: shop-etcd
  spec:
    clusterName: shop
  status:
    addresses:
    - address: 10.90.1.131
      type: InternalIP
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: Machine
  metadata:
    name: shop-etcd-b
    namespace: fleet
    labels:
      cluster.x-k8s.io/cluster-name: shop
      cluster.x-k8s.io/etcd-cluster: shop-etcd
  spec:
    clusterName: shop
  status:
    addresses:
    - address: 10.90.1.132
      type: InternalIP
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: Machine
  metadata:
    name: shop-etcd-c
    namespace: fleet
    labels:
      cluster.x-k8s.io/cluster-name: shop
      cluster.x-k8s.io/etcd-cluster: shop-etcd
  spec:
    clusterName: shop
  status:
    addresses:
    - address: 10.90.1.133
      type: InternalIP
