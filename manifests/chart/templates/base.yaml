{{- /*
base/ has copies of the files that kustomize installs. They are changed as data and never as text,
so that no value can alter the YAML around it. The Namespace is left out: Helm stores the release
in it, so it must exist first.

The CRD is here and not in crds/, which Helm never upgrades. It is kept at an uninstall, because
every BufferConfig would go with it.
*/}}
{{- range $path, $_ := .Files.Glob "base/*.yaml" }}
  {{- range regexSplit "(?m)^---" ($.Files.Get $path) -1 }}
    {{- $object := fromYaml . }}
    {{- if not $object.kind }}
      {{- fail (printf "%s is not a manifest. Run hack/generate." $path) }}
    {{- end }}
    {{- range prepend ($object.subjects | default list) $object.metadata }}
      {{- if .namespace }}
        {{- $_ := set . "namespace" $.Release.Namespace }}
      {{- end }}
    {{- end }}
    {{- if eq $object.kind "CustomResourceDefinition" }}
      {{- $_ := merge $object.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
    {{- else if eq $object.kind "Deployment" }}
      {{- $_ := include "bufferop.configure" (list $object $) }}
    {{- else if and (eq $object.kind "ClusterRole") (eq $object.metadata.name "bufferop") }}
      {{- range $.Values.workloadKinds }}
        {{- $groups := list .apiGroup }}
        {{- $watch := dict "apiGroups" $groups "resources" (list .resource) "verbs" (list "list" "watch") }}
        {{- $scale := dict "apiGroups" $groups "resources" (list (printf "%s/scale" .resource)) "verbs" (list "get") }}
        {{- $_ := set $object "rules" (concat $object.rules (list $watch $scale)) }}
      {{- end }}
    {{- end }}
    {{- if ne $object.kind "Namespace" }}
---
{{ toYaml $object }}
    {{- end }}
  {{- end }}
{{- end }}
