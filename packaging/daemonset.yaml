# oplens on every node of a Kubernetes cluster, with the fleet's sender beside it. containers.md in the
# manual gives the steps. Change the image to where you pushed yours, and make the secret first.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: oplens
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: oplens
  template:
    metadata:
      labels:
        app.kubernetes.io/name: oplens
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The sender notes here what Pyroscope has had, so that a new pod does not send it again.
        - name: prepare
          image: oplens:0.2.0
          command: [install, -d, -m, "770", /var/lib/opexport/pod]
          securityContext:
            runAsUser: 0
            runAsGroup: 4761
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - {name: sent, mountPath: /var/lib/opexport}
      containers:
        - name: recorder
          image: oplens:0.2.0
          command: [oprofiled, --foreground, --config=/etc/oprofile/daemonrc, --group=oplens]
          securityContext:
            runAsUser: 0
            # As a member of the group it needs no capability to share the history with it.
            runAsGroup: 4761
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [PERFMON, BPF, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, IPC_LOCK]
            # The runtime's own profiles forbid looking at the node's processes.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: history, mountPath: /var/lib/oprofile}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
        - name: sender
          image: oplens:0.2.0
          command: [opexport, --follow, --system, "--label=host=$(NODE)", "$(DESTINATION)"]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: DESTINATION
              valueFrom: {secretKeyRef: {name: oplens, key: destination}}
            - name: OPLENS_CREDENTIALS
              valueFrom: {secretKeyRef: {name: oplens, key: credentials, optional: true}}
            - name: XDG_STATE_HOME
              value: /var/lib/opexport/pod
          securityContext:
            runAsUser: 4761
            runAsGroup: 4761
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seLinuxOptions:
              type: spc_t
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: history, mountPath: /var/lib/oprofile, readOnly: true}
            - {name: sent, mountPath: /var/lib/opexport}
      volumes:
        - name: history
          hostPath: {path: /var/lib/oprofile, type: DirectoryOrCreate}
        - name: sent
          hostPath: {path: /var/lib/opexport, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
