"""No file is written under a name that promises another format."""

import re
from pathlib import Path

# Suffixes that tell other programs what a file holds. Any other, such as .txt or .model, does not.
_FORMATS = re.compile(
    r"\.(arff|bz2|csv|docx?|feather|gz|h5|hdf5|html?|joblib|jpe?g|jsonl?|libsvm|lp|mat|md|mps"
    r"|np[yz]|ods|onnx|parquet|pdf|pickle|pkl|pmml|png|pth?|rdata|rds|svg|svm|tar|tex|tgz|toml"
    r"|tsv|xls[xm]?|xml|xz|ya?ml|zip|zst)"
)


def require_format(path: Path | None, writer: str, *suffixes: str) -> None:
    """Refuse a name whose suffix is that of a format other than `suffixes`."""
    if path and _FORMATS.fullmatch(suffix := path.suffix.lower()) and suffix not in suffixes:
        raise ValueError(
            f"{writer} writes a {suffixes[0]} file, not {suffix}: name it, for example, "
            f"{path.with_name(path.name.partition('.')[0] + suffixes[0])}"
        )
