"""The addons, in the order in which their hooks run.

mitmproxy reloads only the entry script, so these objects, and the flows they follow, outlast a reload.
"""

from .interface import Interface
from .keys import Keys
from .options import Options
from .repair import Repair
from .tally import Tally

_options = Options()
_repair = Repair(_options)

addons = [_options, Keys(_options), _repair, Tally(), Interface(_repair)]
