# Gives each pod a name within the cluster, for its page and metrics.
apiVersion: v1
kind: Service
metadata:
  name: radaredge
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: radaredge}
  ports:
    - {name: http, port: 8060, targetPort: http}
---
# Each server has its own address: a count depends on the sensor's past frames, so streams cannot be balanced.
apiVersion: v1
kind: Service
metadata:
  name: radaredge-stream-0
spec:
  type: LoadBalancer
  selector: {statefulset.kubernetes.io/pod-name: radaredge-0}
  ports:
    - {name: stream, port: 5555, targetPort: stream}
---
apiVersion: v1
kind: Service
metadata:
  name: radaredge-stream-1
spec:
  type: LoadBalancer
  selector: {statefulset.kubernetes.io/pod-name: radaredge-1}
  ports:
    - {name: stream, port: 5555, targetPort: stream}
