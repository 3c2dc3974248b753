apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: radaredge
spec:
  replicas: 2
  serviceName: radaredge
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: radaredge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: radaredge}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # else every start makes the log's private files group-readable
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: radaredge}
      containers:
        - name: serve
          image: registry.example.org/radaredge:cpu
          args: [serve, -c, "/etc/radaredge/sites/$(POD_NAME).yaml"]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: stream, containerPort: 5555}
            - {name: http, containerPort: 8060}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sites, mountPath: /etc/radaredge/sites, readOnly: true}
            - {name: server-keys, mountPath: /etc/radaredge/keys, readOnly: true}
            - {name: sensor-keys, mountPath: /etc/radaredge/keys/sensors, readOnly: true}
            - {name: state, mountPath: /var/lib/radaredge}
            # The subPath makes the folder, which serve takes as an empty store.
            - {name: state, mountPath: /var/lib/radaredge/models, subPath: models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: sites
          configMap: {name: radaredge-sites}
        - name: server-keys
          secret: {secretName: radaredge-server-keys, defaultMode: 0440}
        - name: sensor-keys
          secret: {secretName: radaredge-sensor-keys, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
