"""Repairs calls that miss their tool by a little, where there is exactly one reading.

Native, live and leaked calls all come here. Nothing is matched by synonym, abbreviation or edit distance.
"""

from ..escapes import may_be_raw_path
from .keys import meant_key
from .misfit import describe_misfit
from .names import NameMatch, resolve_name
from .values import Repair, ValueMender, is_settled, mended
from .wrapped import InnerCall, unwrap_call

__all__ = [
    "InnerCall",
    "NameMatch",
    "Repair",
    "ValueMender",
    "describe_misfit",
    "is_settled",
    "may_be_raw_path",
    "meant_key",
    "mended",
    "resolve_name",
    "unwrap_call",
]
