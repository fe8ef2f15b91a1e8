# The Celery stack on Kubernetes. It has not been run yet.
# It needs the Dockerfile's image as `trimarf`, a Postgres, a Redis, and a secret `trimarf` that holds
# TRIMARF_LAKE, TRIMARF_POSTGRES, TRIMARF_BROKER, any AWS credentials, and the key of any endpoint.
# Dagster's UI has no login, so it gets no Service: kubectl port-forward deployment/trimarf-dagster 3000
apiVersion: v1
kind: List
items:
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
              image: trimarf
              args: [dagster-webserver, -m, trimarf_assets.definitions, --host, 127.0.0.1]
              envFrom: &secret [{secretRef: {name: trimarf}}]
            - name: daemon
              image: trimarf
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
              image: trimarf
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
          containers:
            - name: worker
              image: trimarf
              args: [trimarf, cluster, worker, model]
              envFrom: *secret
              resources: {requests: {cpu: "4", memory: 8Gi}}  # for a GPU, add limits: {nvidia.com/gpu: 1}
