"""Build with `sphinx-build -W docs docs/_build`. It runs the vignettes, and needs no network."""

import shutil
from pathlib import Path

import roughgenes

project = "roughgenes"
author = copyright = "The roughgenes developers"
release = roughgenes.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "conf.py"]
html_theme = "furo"
html_title = project
html_static_path = ["_static"]
html_css_files = ["vignettes.css"]
default_role = "py:obj"

autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_default_options = {"exclude-members": "set_fit_request, set_transform_request"}  # scikit-learn's own
napoleon_use_ivar = True
napoleon_custom_sections = ["Returns"]  # prose, which would otherwise be cut into one item for each line

myst_heading_anchors = 3
nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 600  # the first call compiles the kernels
nb_output_stderr = "remove"  # progress bars
nb_merge_streams = True

# Sphinx reads only below this folder. Git ignores the copy.
_copy = Path(__file__).with_name("vignettes")
shutil.rmtree(_copy, ignore_errors=True)
shutil.copytree(_copy.parents[1] / "vignettes", _copy, ignore=shutil.ignore_patterns("__pycache__"))
(_copy / ".gitignore").write_text("*\n")


def _keep_notebooks_in_build(app):
    """MyST-NB would write them beside the output folder, which is among the sources."""
    app.env.mystnb_config = app.env.mystnb_config.copy(output_folder=str(Path(app.doctreedir, "notebooks")))


def setup(app):
    app.connect("builder-inited", _keep_notebooks_in_build, priority=600)
