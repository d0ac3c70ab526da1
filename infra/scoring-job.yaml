# Score on a GPU with the champion. It needs the scoring image built with GROUP=scoring-cuda, a
# volume with the inputs, and a secret with MLFLOW_TRACKING_URI, _USERNAME and _PASSWORD.
apiVersion: batch/v1
kind: Job
metadata:
  name: roofsight-score
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: FailJob # A gate's refusal would only be repeated.
        onExitCodes: {containerName: score, operator: In, values: [3]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: score
          image: roofsight-scoring:cuda # Name your registry's copy.
          imagePullPolicy: IfNotPresent
          args:
            - score
            - models:/island@champion
            - --image=/data/imagery
            - --footprints=/data/footprints.gpkg
            - --out=/data/roofs.gpkg
            - --device=cuda
          envFrom:
            - secretRef: {name: roofsight-mlflow}
          resources:
            requests: {cpu: "8", memory: 8Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: roofsight-data}
