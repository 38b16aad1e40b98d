site_name: napari-transduction
docs_dir: ../docs
site_dir: ../site
exclude_docs: "*.py\n__pycache__"
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [fenced_code, tables, { toc: { permalink: true } }]
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../src]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - How to:
      - how-to/open-and-save.md
      - how-to/live.md
      - how-to/touch-up.md
      - how-to/cells.md
      - how-to/find-the-rest.md
      - how-to/count-nuclei.md
      - how-to/measure-tissue.md
      - how-to/organ.md
      - how-to/timelapse.md
      - how-to/prediction.md
      - how-to/finish.md
      - how-to/labels.md
      - how-to/project.md
      - how-to/folder.md
      - how-to/large-image.md
      - larger-than-memory.md
  - Reference: [api.md, command-line.md, file-formats.md]
  - Background: [method.md, automatic.md, models.md, model-card.md, accuracy.md, speed.md, limits.md, architecture.md]
