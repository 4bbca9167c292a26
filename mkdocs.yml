site_name: nextpick
use_directory_urls: false  # so that the built pages also open straight from the disk
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
extra_css: [manual.css]
hooks: [docs/hook.py]
exclude_docs: |
  hook.py
  __pycache__/
watch: [README.md]
validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - recipes.md
      - glossary.md
  - Train:
      - input.md
      - products.md
      - models.md
      - evaluation.md
      - notebook.md
      - deepfm.md
      - scale.md
  - Recommend:
      - lists.md
      - search.md
      - live.md
      - cold-start.md
      - placements.md
      - shelves.md
  - Serve:
      - serving.md
      - widget.md
      - browsers.md
      - dashboard.md
      - results.md
      - deployment.md
  - Reference:  # docs/hook.py writes these, and index.md
      - reference/commands.md
      - reference/python.md
      - reference/settings.md
  - Background:
      - methods.md
      - quality.md
      - performance.md
      - architecture.md
