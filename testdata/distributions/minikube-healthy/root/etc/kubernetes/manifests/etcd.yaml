apiVersion: v1
kind: Pod
metadata:
  name: etcd
  namespace: kube-system
spec:
  hostNetwork: true
  containers:
  - name: etcd
    image: registry.k8s.io/etcd:3.5.15-0
    command:
    - etcd
    - --data-dir=/var/lib/minikube/etcd
    - --listen-client-urls=https://127.0.0.1:2379,https://192.168.49.2:2379
    - --listen-peer-urls=https://192.168.49.2:2380
    - --name=minikube
