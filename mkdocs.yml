# Build the site with `mkdocs build --strict`, or read it with `mkdocs serve`.
site_name: argusjax
site_description: Rigid bodies and motorised joints in thousands of worlds at once, in JAX
site_dir: build/site
use_directory_urls: false # The pages then also open from disk.

theme:
  name: material
  font: false # Web fonts would need a network.
  features: [content.code.copy, navigation.footer, navigation.indexes]

hooks: [docs/api/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
  - Building and running:
      - scenes.md
      - handles.md
      - simulation.md
      - contacts.md
      - kinematic-joints.md
      - movers.md
      - sockets.md
      - sensors.md
      - terrain.md
      - control.md
  - Files and pictures:
      - mjcf.md
      - urdf.md
      - saving.md
      - pictures.md
      - command-line.md
  - Learning and tuning:
      - gradients.md
      - tuning.md
      - environments.md
  - Background:
      - devices.md
      - porting.md
      - solver.md
      - benchmarks.md
      - conformance.md
  - API reference:
      - api/index.md
      - api/scenes.md
      - api/simulations.md
      - api/handles.md
      - api/movers.md
      - api/pictures.md
      - api/quat.md
      - api/terrain.md
      - api/envs.md
      - api/tune.md
  - For contributors:
      - architecture.md
      - compiler.md
