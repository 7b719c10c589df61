{{/*
Secrets that are mounted, by the name of their folder under /etc/orchestrator.
The migration gets only what reaches the database.
*/}}
{{- define "orchestrator.files" -}}
{{- $values := (first .).Values -}}
{{- with $values.database.caSecret }}
database-ca: { name: {{ .name | quote }}, keys: { ca.crt: {{ .key | quote }} } }
{{- end }}
{{- if ne (last .) "migrate" }}
{{- with $values.temporal.caSecret }}
temporal-ca: { name: {{ .name | quote }}, keys: { ca.crt: {{ .key | quote }} } }
{{- end }}
{{- with $values.temporal.clientCertificateSecretName }}
temporal-client: { name: {{ quote . }}, keys: { tls.crt: tls.crt, tls.key: tls.key } }
{{- end }}
{{- with $values.mcpConfigSecret }}
mcp: { name: {{ .name | quote }}, keys: { mcp.json: {{ .key | quote }} } }
{{- end }}
{{- end }}
{{- end }}

{{- define "orchestrator.env" -}}
{{- $values := (first .).Values -}}
{{- $component := last . -}}
{{- $plain := dict -}}
{{- $secret := dict "ORCHESTRATOR_DATABASE_URL" $values.database.urlSecret -}}
{{- if $values.database.caSecret -}}
  {{- $_ := set $plain "PGSSLROOTCERT" "/etc/orchestrator/database-ca/ca.crt" -}}
  {{- $_ := set $plain "PGSSLMODE" "verify-full" -}}
{{- end -}}
{{- if eq $component "migrate" -}}
  {{- with $values.database.directUrlSecret }}{{ $_ := set $secret "ORCHESTRATOR_DATABASE_URL" . }}{{ end -}}
{{- else -}}
  {{- $_ := set $secret "ORCHESTRATOR_SECRET_KEY" $values.secretKeySecret -}}
  {{- $_ := set $plain "ORCHESTRATOR_PUBLIC_URL" (required "Set publicUrl, for example to https://agents.example.com." $values.publicUrl) -}}
  {{- $_ := set $plain "ORCHESTRATOR_TEMPORAL_ADDRESS" (required "Set temporal.address, for example to temporal-frontend.temporal:7233." $values.temporal.address) -}}
  {{- $_ := set $plain "ORCHESTRATOR_TEMPORAL_NAMESPACE" $values.temporal.namespace -}}
  {{- $_ := set $plain "ORCHESTRATOR_TEMPORAL_TLS" $values.temporal.tls -}}
  {{- with $values.database.directUrlSecret }}{{ $_ := set $secret "ORCHESTRATOR_DATABASE_DIRECT_URL" . }}{{ end -}}
  {{- with $values.temporal.apiKeySecret }}{{ $_ := set $secret "ORCHESTRATOR_TEMPORAL_API_KEY" . }}{{ end -}}
  {{- if $values.temporal.caSecret -}}
    {{- $_ := set $plain "ORCHESTRATOR_TEMPORAL_TLS_CA" "/etc/orchestrator/temporal-ca/ca.crt" -}}
  {{- end -}}
  {{- if $values.temporal.clientCertificateSecretName -}}
    {{- $_ := set $plain "ORCHESTRATOR_TEMPORAL_TLS_CERT" "/etc/orchestrator/temporal-client/tls.crt" -}}
    {{- $_ := set $plain "ORCHESTRATOR_TEMPORAL_TLS_KEY" "/etc/orchestrator/temporal-client/tls.key" -}}
  {{- end -}}
  {{- with $values.s3.bucket }}{{ $_ := set $plain "ORCHESTRATOR_S3_BUCKET" . }}{{ end -}}
  {{- with $values.s3.endpointUrl }}{{ $_ := set $plain "ORCHESTRATOR_S3_ENDPOINT_URL" . }}{{ end -}}
  {{- with $values.s3.region }}{{ $_ := set $plain "ORCHESTRATOR_S3_REGION" . }}{{ end -}}
  {{- with $values.s3.accessKeyIdSecret }}{{ $_ := set $secret "ORCHESTRATOR_S3_ACCESS_KEY_ID" . }}{{ end -}}
  {{- with $values.s3.secretAccessKeySecret }}{{ $_ := set $secret "ORCHESTRATOR_S3_SECRET_ACCESS_KEY" . }}{{ end -}}
  {{- if $values.mcpConfigSecret -}}
    {{- $_ := set $plain "ORCHESTRATOR_MCP_CONFIG" "/etc/orchestrator/mcp/mcp.json" -}}
  {{- end -}}
{{- end -}}
{{- if eq $component "api" -}}
  {{- $_ := set $secret "ORCHESTRATOR_ADMIN_TOKEN" $values.adminTokenSecret -}}
{{- end -}}

{{- range $name := concat (keys $values.env) (keys $values.secretEnv) -}}
  {{- if or (hasKey $plain (upper $name)) (hasKey $secret (upper $name)) -}}
    {{- fail (printf "The chart sets %s from a value of its own. Remove it from env and secretEnv." $name) -}}
  {{- end -}}
  {{- if and (hasKey $values.env $name) (hasKey $values.secretEnv $name) -}}
    {{- fail (printf "%s is in both env and secretEnv. Keep one." $name) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $value := $values.env -}}
  {{- if regexMatch "(?i)(^|_)(KEYS?|TOKEN|SECRET|HEADERS|DATABASE_(DIRECT_)?URL)$|PASSWORD$" $name -}}
    {{- fail (printf "%s is a secret, and Helm stores values unencrypted. Move it from env to secretEnv." $name) -}}
  {{- end -}}
  {{- $_ := set $plain $name $value -}}
{{- end -}}
{{- range $name, $reference := $values.secretEnv -}}
  {{- if or (ne $component "migrate") (hasPrefix "PG" $name) }}{{ $_ := set $secret $name $reference }}{{ end -}}
{{- end -}}

{{- /* Otherwise every client counts as the ingress, and one can use up the OAuth limit of all. */ -}}
{{- if and (eq $component "api") $values.ingress.enabled (not (hasKey $secret "FORWARDED_ALLOW_IPS")) (not (hasKey $plain "FORWARDED_ALLOW_IPS")) -}}
  {{- $_ := set $plain "FORWARDED_ALLOW_IPS" "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7,127.0.0.0/8,::1" -}}
{{- end -}}

{{- /* Helm would write a million as 1e+06, and Kubernetes expands $(NAME) unless the $ is doubled. */ -}}
{{- range $name, $value := $plain }}
- name: {{ quote $name }}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | toJson }}
{{- end }}
{{- range $name, $reference := $secret }}
- name: {{ quote $name }}
  valueFrom:
    secretKeyRef: {{ toJson $reference }}
{{- end }}
{{- end }}
