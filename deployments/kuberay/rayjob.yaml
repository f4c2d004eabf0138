# One batch job over a cluster that KubeRay starts for it and removes afterwards.
# The claim `foveate-data` must be ReadWriteMany, and hold job.yaml, the model and the inputs.
# A retry goes on from the ledger beside job.yaml.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: foveate
spec:
  entrypoint: foveate run /data/job.yaml --address auto
  shutdownAfterJobFinishes: true
  backoffLimit: 3
  rayClusterSpec:
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # No lanes here: the head runs the coordinator, the sinks and the ledger.
      template: &pod
        spec:
          containers:
            - name: ray
              # Build it with --build-arg EXTRAS="--extra cluster", and push it to your registry.
              image: foveate:latest
              imagePullPolicy: IfNotPresent
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: ""}
              resources:
                requests: {cpu: "4", memory: 6Gi}
                limits: {cpu: "4", memory: 6Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: foveate-data}
    workerGroupSpecs:
      - groupName: lanes
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template: *pod
