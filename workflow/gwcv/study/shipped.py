"""Find the folders of templates and aquifer descriptions that come with gwcv."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """Return a shipped folder, which is inside the package in a wheel and atop a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder
