# `make docs` builds the manual as a site. Its navigation comes from docs/README.md.
site_name: Agentic Orchestrator
site_dir: dist/site
strict: true
hooks: [docgen/site/hooks.py]
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The theme would load its fonts from another host.
  icon:
    logo: material/shield-check
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black

plugins:
  - search:
      # Splits at the punctuation in code too, but keeps a name such as session_busy whole.
      separator: '[\s\-,=:/.`"()\[\]{}]+'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      # Gives headings the anchors that git hosts give them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
