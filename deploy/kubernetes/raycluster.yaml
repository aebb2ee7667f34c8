# A lasting cluster. Apply base.yaml first, and name your own copies of the images.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hsitune
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    securityContext: &confined
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # its cores are the driver's
      resources: &no-tpu '"{\"TPU\": 0}"'
      node-ip-address: $POD_IP
    template:
      metadata: &labelled
        labels: {app.kubernetes.io/part-of: hsitune}
      spec:
        securityContext: &unprivileged
          runAsNonRoot: true
          runAsUser: 1000
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: head
            image: hsitune:cpu
            securityContext: *confined
            env: &pod-ip
              - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {memory: 8Gi}
            volumeMounts:
              - {name: workspace, mountPath: /workspace}
        volumes:
          - name: workspace
            persistentVolumeClaim: {claimName: hsitune-workspace}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: &worker {resources: *no-tpu, node-ip-address: $POD_IP}
      template:
        metadata: *labelled
        spec:
          securityContext: *unprivileged
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: hsitune:cpu
              securityContext: *confined
              env: *pod-ip
              resources:
                limits: {cpu: "8", memory: 16Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: *worker
      template:
        metadata: *labelled
        spec:
          securityContext: *unprivileged
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: hsitune:cuda
              securityContext: *confined
              env: *pod-ip
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
