"""The addons, in the order in which their hooks run.

mitmproxy reloads only the entry script, so these objects, and the flows they follow, outlast a reload.
"""

from .early_clients import EarlyClients
from .keys import Keys
from .options import Options
from .traffic.repair import Repair
from .ui.interface import Interface
from .ui.tally import Tally

_options = Options()
_repair = Repair(_options)

addons = [EarlyClients(), _options, Keys(_options), _repair, Tally(), Interface(_repair)]
