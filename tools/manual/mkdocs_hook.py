"""A hook for MkDocs: the files outside `docs/` that the manual links to become part of the site.

The pages link to them as `../examples/...`, which works when they are read as files.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
FOLDER = "repository"
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")


def on_files(files: Files, config: Any) -> Files:
    """Add each such file under `FOLDER`."""
    linked = {path for page in files.documentation_pages() for path in OUTSIDE.findall(page.content_string)}
    for path in sorted(linked):
        files.append(File.generated(config, f"{FOLDER}/{path}", abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Point the links at the files' places in the site."""
    if page.file.src_uri.startswith(f"{FOLDER}/"):
        return re.sub(r"\]\(((?:\.\./)*)docs/", r"](\1../", markdown)
    return OUTSIDE.sub(rf"]({FOLDER}/\1", markdown)
