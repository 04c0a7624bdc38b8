apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: rk-1
    labels:
      kubernetes.io/hostname: rk-1
      node-role.kubernetes.io/control-plane: "true"
  spec:
    podCIDR: 10.42.0.0/24
  status:
    addresses:
    - address: 10.30.0.64
      type: InternalIP
    - address: rk-1
      type: Hostname
    nodeInfo:
      kubeletVersion: v1.31.4+rke2r1
- apiVersion: v1
  kind: Node
  metadata:
    name: rk-w1
    labels:
      kubernetes.io/hostname: rk-w1
  spec:
    podCIDR: 10.42.1.0/24
  status:
    addresses:
    - address: 10.30.0.21
      type: InternalIP
    - address: rk-w1
      type: Hostname
    nodeInfo:
      kubeletVersion: v1.31.4+rke2r1
