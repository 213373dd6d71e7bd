"""The Sphinx extension that adapts sphinx-gallery to gamr's figures and Markdown links."""

import re
from weakref import WeakSet

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from sphinx_gallery.scrapers import matplotlib_scraper

SCRIPT_LINK = re.compile(r"\]\((?:\.\./)+examples/gallery(?:/(\w+)\.py|/?)\)")
_scraped_figures = WeakSet()


def scrape_figures(block, block_vars, gallery_conf):
    """Save the new figures in the variables of an example, and those of pyplot.

    gamr does not register a figure with pyplot unless the backend has a GUI. sphinx-gallery stores
    the last expression of ``block`` in a variable too.
    """
    for value in block_vars["example_globals"].values():
        if isinstance(value, Figure) and value not in _scraped_figures:
            _scraped_figures.add(value)
            plt.figure(value)
    return matplotlib_scraper(block, block_vars, gallery_conf)


def rewrite_script_links(app, docname, source):
    """Replace each Markdown link to a gallery script in ``source`` with a link to its page."""
    source[0] = SCRIPT_LINK.sub(lambda link: f"](/gallery/{link[1] or 'index'}.rst)", source[0])


def setup(app):
    """Register the extension with ``app``."""
    app.connect("source-read", rewrite_script_links)
    return {"parallel_read_safe": True}
