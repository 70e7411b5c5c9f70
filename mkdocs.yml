# `hack/site serve` shows the manual. The site loads nothing from other hosts.
site_name: bufferop
site_description: Overprovisioning for Kubernetes, with headroom that sizes itself
hooks: [hack/site_hooks.py]

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: README.md
  - Start:
      - start/how-it-works.md
      - start/first-buffer.md
  - Tasks:
      - tasks/let-it-size-itself.md
      - tasks/one-workload.md
      - tasks/zones.md
      - tasks/spare-nodes.md
      - tasks/working-hours.md
      - tasks/one-event.md
      - tasks/images.md
      - tasks/cap-the-bill.md
      - tasks/choose-a-size.md
      - tasks/simulate.md
      - tasks/migrate.md
  - Operate:
      - operate/install.md
      - operate/autoscalers.md
      - operate/monitoring.md
      - operate/troubleshooting.md
      - operate/security.md
  - Reference:
      - reference/fields.md
      - reference/status.md
      - reference/conditions.md
      - reference/commands.md
      - reference/json.md
      - reference/traces.md
      - reference/metrics.md
      - reference/labels.md
      - reference/chart.md
      - reference/permissions.md
  - Background:
      - background/adaptive.md
      - background/benchmarks.md
      - background/alternatives.md
      - background/architecture.md
      - background/contributing.md
  - CHANGELOG.md
