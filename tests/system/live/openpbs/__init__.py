"""All that is particular to OpenPBS. Another dialect is a package with these names."""

from .cluster import Cluster
from .commands import BARE_NUMBERS, FAMILIES, FATAL, FILES, RESUMES, STOPS
from .listed import LISTED
from .state import is_settled, quiet, read
from .targets import SLOW

__all__ = [
    "BARE_NUMBERS",
    "FAMILIES",
    "FATAL",
    "FILES",
    "LISTED",
    "RESUMES",
    "SLOW",
    "STOPS",
    "Cluster",
    "is_settled",
    "quiet",
    "read",
]
