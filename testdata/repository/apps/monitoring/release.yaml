apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: kube-prometheus-stack
spec:
  values:
    kubeEtcd:
      endpoints:
        - 192.168.40.11
        - 192.168.40.12
        - 192.168.40.13
