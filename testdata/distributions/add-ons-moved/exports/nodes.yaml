apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: cp1
    annotations:
      projectcalico.org/IPv4Address: 192.168.7.10/24
    labels:
      kubernetes.io/hostname: cp1
      node-role.kubernetes.io/control-plane: "true"
  spec:
    podCIDR: 10.244.0.0/24
  status:
    addresses:
    - address: 192.168.7.10
      type: InternalIP
    - address: cp1
      type: Hostname
    nodeInfo:
      kubeletVersion: v1.31.4
- apiVersion: v1
  kind: Node
  metadata:
    name: w1
    annotations:
      projectcalico.org/IPv4Address: 192.168.7.21/24
    labels:
      kubernetes.io/hostname: w1
  spec:
    podCIDR: 10.244.1.0/24
  status:
    addresses:
    - address: 192.168.7.205
      type: InternalIP
    - address: w1
      type: Hostname
    nodeInfo:
      kubeletVersion: v1.31.4
- apiVersion: v1
  kind: Node
  metadata:
    name: w2-new
    annotations:
      projectcalico.org/IPv4Address: 192.168.7.22/24
    labels:
      kubernetes.io/hostname: w2-new
  spec:
    podCIDR: 10.244.2.0/24
  status:
    addresses:
    - address: 192.168.7.22
      type: InternalIP
    - address: w2-new
      type: Hostname
    nodeInfo:
      kubeletVersion: v1.31.4
