# Runs `kdoctor collect` once on every Linux node, and holds the bundle until scan.sh fetches it.
# The pods request no resources, so they fit on a full node and are the first to be evicted.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kdoctor
  labels:
    app.kubernetes.io/name: kdoctor
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kdoctor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kdoctor
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      # Control planes and other tainted nodes too.
      tolerations:
        - operator: Exists
      # The node's addresses, host name and listening ports are visible only from its own namespaces.
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: collect
          image: registry.example/kdoctor:0.1.0
          command: [/kdoctor, collect, /bundle/node.tar.gz, --root, /host, --group-readable]
          securityContext:
            # Root owns most of the files, and Kubernetes gives an added capability to no other user.
            runAsUser: 0
            # The waiting container reads the bundle through this group.
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Reads what other users own, such as etcd's data and /home/*/.kube/config. It allows no write.
              add: [DAC_READ_SEARCH]
            # SELinux lets no ordinary container read the host's files.
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: host
              mountPath: /host
              # Not recursively: CRI-O refuses that for a mount that holds its own storage.
              readOnly: true
            - name: bundle
              mountPath: /bundle
      containers:
        - name: hold
          image: registry.example/kdoctor:0.1.0
          command: [/kdoctor, hold, /bundle/node.tar.gz]
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: bundle
              mountPath: /bundle
              readOnly: true
      volumes:
        # The whole root: a setting or a link may name any path, and a file outside a narrower mount would look absent.
        - name: host
          hostPath:
            path: /
            type: Directory
        - name: bundle
          emptyDir:
            medium: Memory
