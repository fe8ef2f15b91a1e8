# The Celery stack on Kubernetes. It has not been run yet.
# It needs the Dockerfile's image, a Postgres, a Redis, and a secret `trimarf` that holds TRIMARF_LAKE,
# TRIMARF_POSTGRES, TRIMARF_BROKER, any AWS credentials, any HF_TOKEN or GITHUB_TOKEN, and the key of any endpoint.
# Put your registry before the image's name, and keep a tag: Kubernetes pulls an untagged image at every start.
# Dagster's UI has no login, so it gets no Service: kubectl port-forward deployment/trimarf-dagster 3000
apiVersion: v1
kind: List
items:
  # The model workers share it, so that each model is downloaded once. Its storage class must support file locks.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: trimarf-models}
    spec:
      accessModes: [ReadWriteMany]
      resources: {requests: {storage: 50Gi}}  # the default models take 2 GB, a 7B VLM 17
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: trimarf-dagster}
    spec:
      replicas: 1
      strategy: {type: Recreate}  # two daemons must never overlap
      selector: {matchLabels: {app: trimarf-dagster}}
      template:
        metadata: {labels: {app: trimarf-dagster}}
        spec:
          containers:
            - name: webserver
              image: &image trimarf:0.4.0
              args: [dagster-webserver, -m, trimarf_assets.definitions, --host, 127.0.0.1]
              envFrom: &secret [{secretRef: {name: trimarf}}]
            - name: daemon
              image: *image
              args: [dagster-daemon, run, -m, trimarf_assets.definitions]
              envFrom: *secret
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: trimarf-cpu}
    spec:
      replicas: 1
      selector: {matchLabels: {app: trimarf-cpu}}
      template:
        metadata: {labels: {app: trimarf-cpu}}
        spec:
          containers:
            - name: worker
              image: *image
              args: [trimarf, cluster, worker, cpu]
              envFrom: *secret
              resources: {requests: {cpu: "4", memory: 16Gi, ephemeral-storage: 60Gi}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: trimarf-model}
    spec:
      replicas: 3
      selector: {matchLabels: {app: trimarf-model}}
      template:
        metadata: {labels: {app: trimarf-model}}
        spec:
          securityContext: {fsGroup: 1000}  # the image's user
          volumes: [{name: models, persistentVolumeClaim: {claimName: trimarf-models}}]
          containers:
            - name: worker
              image: *image
              args: [trimarf, cluster, worker, model]
              env: [{name: HF_HOME, value: /models}]
              volumeMounts: [{name: models, mountPath: /models}]
              envFrom: *secret
              resources: {requests: {cpu: "4", memory: 8Gi}}  # for a GPU, add limits: {nvidia.com/gpu: 1}
