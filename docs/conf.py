"""The Sphinx configuration of the documentation site. `make docs` builds it."""

import logging
import sys
from pathlib import Path

import gamr

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))
# Otherwise accessible-pygments, which furo imports, sets the root logger to INFO.
logging.basicConfig(level=logging.WARNING)

project = "gamr"
author = copyright = "the gamr authors"  # noqa: A001
release = gamr.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
    "gallery_pages",
    "reference_links",
    "reference_pages",
]
exclude_patterns = ["_build"]
# Smart quotes would replace the two hyphens of an option with a dash.
smartquotes = False
myst_heading_anchors = 4

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autosummary_generate = False
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"(^|[\\/])_[^\\/]*$",
    "within_subsection_order": "FileNameSortKey",
    "image_scrapers": ("gallery_pages.scrape_figures",),
    "ignore_repr_types": r"matplotlib|Figure",
    "download_all_examples": False,
    # A notebook would not display a figure of gamr that a cell only assigns to a variable.
    "notebook_extensions": set(),
    "min_reported_time": float("inf"),
    "remove_config_comments": True,
    "write_computation_times": False,
    "show_signature": False,
}

html_theme = "furo"
html_title = "gamr"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
