"""The differences that are left aside. Each names its row in docs/compatibility.md, which has the reason."""

from model import Listed

LISTED = (
)
