k3s_version: v1.33.1+k3s1
kube_vip_address: 192.168.40.10
gateway: 192.168.40.1
