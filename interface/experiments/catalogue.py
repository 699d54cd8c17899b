"""Where the papers' data files are, and getting them. The project ships none of them."""

import hashlib
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path, PurePosixPath

from tubefit.support.extras import require_extra
from tubefit.support.storage import FilePath

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Source:
    """One data file: its place, its owners, and how the papers turn its columns into numbers."""

    name: str
    source: str
    """owner/repository/commit on GitHub."""
    path: str
    sha256: str
    credit: str
    target: str
    terms: str = "None stated by the file or its repository"
    target_column: int = -1
    codes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    one_hot: Sequence[str] = ()
    drop: Sequence[str] = ()
    drop_incomplete: bool = False

    @property
    def file(self) -> str:
        return self.name + PurePosixPath(self.path).suffix

    @property
    def url(self) -> str:
        return f"{os.environ.get('TUBEFIT_MIRROR') or HOST}/{self.source}/{self.path}"

    def find(self, folder: FilePath) -> Path:
        """The file in `folder`, under our name for it or the one that a browser saves it as."""
        names = dict.fromkeys([self.file, PurePosixPath(self.path).name])
        found = [Path(folder, name) for name in names if Path(folder, name).is_file()]
        if not found:
            raise FileNotFoundError(f"{folder} has no {self.file}: save {self.url} there")
        with found[0].open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != self.sha256:
            raise ValueError(
                f"{found[0]} is not the original file, byte for byte: its SHA-256 starts "
                f"{digest[:12]}, not {self.sha256[:12]}; replace it with {self.url}"
            )
        return found[0]

    def download(self) -> Path:
        """The file in the user's cache, fetched if it is absent or damaged."""
        require_extra("papers", "pooch")
        import pooch
        import requests

        cache = os.environ.get("TUBEFIT_CACHE") or pooch.os_cache("tubefit")
        try:
            return Path(pooch.retrieve(self.url, f"sha256:{self.sha256}", self.file, cache))
        except requests.HTTPError as error:
            cause = f"the server answered {getattr(error.response, 'status_code', error)}"
        except requests.RequestException:
            cause = "the connection failed; are you offline?"
        except ValueError:
            cause = "what arrived does not have the pinned SHA-256, and was discarded"
        raise OSError(
            f"cannot download {self.name} ({cause}). Try again, or save {self.url} "
            "in a folder, on any machine, and name that folder with --data-dir"
        )


def _read_catalogue() -> dict[str, Source]:
    listed = tomllib.loads((files(__package__) / "assets/datasets.toml").read_text("utf-8"))
    return {
        name: Source(name, **facts | {"source": listed["sources"][facts["source"]]})
        for name, facts in listed["datasets"].items()
    }


CATALOGUE = _read_catalogue()
