apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: calico-node
  namespace: kube-system
spec:
  template:
    spec:
      containers:
      - name: calico-node
        image: docker.io/calico/node:v3.28.2
        env:
        - name: CALICO_IPV4POOL_CIDR
          value: 10.244.0.0/16
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata:
  name: lan
  namespace: metallb-system
spec:
  addresses:
  - 192.168.7.200-192.168.7.220
---
apiVersion: v1
kind: Service
metadata:
  name: ingress
  namespace: web
spec:
  type: LoadBalancer
  clusterIP: 10.96.14.2
  loadBalancerIP: 192.168.7.200
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: kube-system
data:
  Corefile: |
    .:53 {
        hosts {
            192.168.7.21 w1
            fallthrough
        }
        forward . 192.168.7.1 8.8.8.8
    }
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: media
spec:
  nfs:
    server: 192.168.7.21
    path: /export/media
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: database
spec:
  local:
    path: /mnt/database
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: kubernetes.io/hostname
          operator: In
          values:
          - w2
status:
  phase: Bound
---
apiVersion: v1
kind: Pod
metadata:
  name: database-0
  namespace: default
status:
  phase: Pending
  conditions:
  - type: PodScheduled
    status: "False"
    reason: Unschedulable
    message: '0/3 nodes are available: 3 node(s) had volume node affinity conflict.'
