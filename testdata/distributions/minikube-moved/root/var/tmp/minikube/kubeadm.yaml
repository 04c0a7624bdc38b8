apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.49.2
  bindPort: 8443
nodeRegistration:
  name: minikube
  kubeletExtraArgs:
    - name: node-ip
      value: 192.168.49.2
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
certificatesDir: /var/lib/minikube/certs
controlPlaneEndpoint: control-plane.minikube.internal:8443
networking:
  podSubnet: 10.244.0.0/16
  serviceSubnet: 10.96.0.0/12
