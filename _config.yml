title: Sound Event Detection with Weak Labels
author: the sedlib authors
copyright: "2026"
exclude_patterns: [.*, _build, "**/.ipynb_checkpoints"]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"  # papermill has executed them: `make book` or `sedlib book` does both

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx_exercise
    - sphinx-mathjax-offline
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    bibtex_reference_style: author_year
    default_role: code
    html_css_files: [book.css]
    html_domain_indices: false
    html_static_path: [book/_static]
    html_theme_options:
      home_page_in_toc: true
      use_download_button: false  # each chapter links to notebooks that need no Sphinx
    html_use_index: false
    include_patterns: [book, "book/**"]
    myst_heading_anchors: 3
    napoleon_use_param: false
    napoleon_use_rtype: false
    nb_merge_streams: true
    nb_output_stderr: error
