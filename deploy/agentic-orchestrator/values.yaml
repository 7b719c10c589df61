# docs/how-to/kubernetes.md has a whole example. No value is a secret: each `…Secret` is the `name` of a
# Secret that exists before the installation, and the `key` in it.

image:
  # Required. Build it from the Dockerfile, and push it to your registry.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required. The address under which people and agents reach the API.
publicUrl: ""

secretKeySecret: { name: orchestrator, key: secret-key }
adminTokenSecret: { name: orchestrator, key: admin-token }

database:
  urlSecret: { name: orchestrator, key: database-url }
  # The same database around a pooler such as PgBouncer. Migrations use it too.
  directUrlSecret: {}
  # A private authority. The server's certificate and name are then verified.
  caSecret: {}

temporal:
  # Required, as HOST:PORT.
  address: ""
  namespace: default
  # Each of the three after it turns TLS on too.
  tls: false
  apiKeySecret: {}
  caSecret: {}
  # The name of a Secret with tls.crt and tls.key, for mutual TLS.
  clientCertificateSecretName: ""

# S3-compatible storage for files, in place of PostgreSQL. See docs/how-to/artifacts.md.
s3:
  bucket: ""
  # Leave it empty for Amazon S3.
  endpointUrl: ""
  region: ""
  # Leave both empty to use the role of the pods' service account.
  accessKeyIdSecret: {}
  secretAccessKeySecret: {}

# A file of MCP servers.
mcpConfigSecret: {}

# Other variables, such as `ORCHESTRATOR_LOG_LEVEL: debug`.
env: {}
# Those that are secret, such as `ORCHESTRATOR_METRICS_TOKEN: { name: orchestrator, key: metrics }`.
secretEnv: {}

api:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

worker:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }

# For the migration, and for `helm test`.
jobs:
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 2Gi }

service:
  type: ClusterIP
  port: 80
  annotations: {}

# Its host is that of publicUrl.
ingress:
  enabled: false
  className: ""
  annotations: {}
  # Leave it empty if the controller or a load balancer has the certificate.
  tlsSecretName: ""

# On a cluster with only IPv6, write "::".
listenAddress: 0.0.0.0

# The rest holds for every pod. What it names must exist before the installation, since the
# migration runs before anything else is made.
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
volumes: []
volumeMounts: []
# The image's user. Set all three to null where the cluster assigns them, as OpenShift does.
runAsUser: 10001
runAsGroup: 10001
fsGroup: 10001
