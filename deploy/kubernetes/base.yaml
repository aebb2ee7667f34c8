# The workspace, which outlives any cluster, and a rule that lets only hsitune's pods and KubeRay reach Ray.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hsitune-workspace
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hsitune
spec:
  podSelector: &ours
    matchLabels: {app.kubernetes.io/part-of: hsitune}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ours
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator} # set by both Helm and kustomize
      ports:
        - {port: 8265}
