"""Repairs calls that miss their tool by a little, where there is exactly one reading.

Native, live and leaked calls all come here. Nothing is matched by synonym, abbreviation or edit distance.
"""

from ..escapes import may_be_raw_path
from .keys import meant_key
from .misfit import describe_misfit
from .names import NameMatch, resolve_name
from .values import NearMiss, ValueMender, is_settled, mended
from .wrapped import ARGUMENT_KEYS, LABEL_KEYS, NAME_KEYS, InnerCall, is_wrapper_name, unwrap_call

__all__ = [
    "ARGUMENT_KEYS",
    "LABEL_KEYS",
    "NAME_KEYS",
    "InnerCall",
    "NameMatch",
    "NearMiss",
    "ValueMender",
    "describe_misfit",
    "is_settled",
    "is_wrapper_name",
    "may_be_raw_path",
    "meant_key",
    "mended",
    "resolve_name",
    "unwrap_call",
]
