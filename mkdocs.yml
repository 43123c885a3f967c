site_name: rtgaze
site_description: A real-time webcam eye tracker for psychology labs
use_directory_urls: false  # so that the built site also opens from disk
theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another host
  navigation_depth: 3
extra_css: [style.css]
hooks: [tools/manual/mkdocs_hook.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Contents: index.md
  - Start:
      - first-study.md
      - paradigms.md
  - How to collect data:
      - good-data.md
      - setup.md
      - recordings.md
      - monitor.md
      - timing.md
      - infants.md
      - battery.md
      - poor-tracking.md
  - How to connect your experiment:
      - psychopy.md
      - online.md
      - client.md
      - other-software.md
      - lsl.md
  - How to analyse:
      - review.md
      - analysis.md
      - statistics.md
      - r.md
      - studies.md
      - python.md
      - models.md
  - Reference:
      - commands.md
      - api.md
      - inputs.md
      - tables.md
      - exclusions.md
      - formats.md
      - streams.md
      - faults.md
      - glossary.md
  - Background:
      - method.md
      - events.md
      - benchmarks.md
      - repository/models_onnx/MODEL_CARD.md
      - privacy.md
      - architecture.md
      - repository/CHANGELOG.md
