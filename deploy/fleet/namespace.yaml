# Each run has a namespace of its own, so two runs never meet and deleting it removes everything.
apiVersion: v1
kind: Namespace
metadata:
  generateName: kdoctor-
  labels:
    app.kubernetes.io/name: kdoctor
    # The stricter levels forbid hostPath and hostNetwork. No container is privileged.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
