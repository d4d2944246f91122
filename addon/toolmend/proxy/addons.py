"""The addons, in the order in which their hooks run.

mitmproxy reloads only the entry script, so these objects, and the flows they follow, outlast a reload.
"""

from .commands import Commands
from .follower import Follower
from .keys import Keys
from .options import Options
from .repair import Repair
from .tally import Tally
from .views import Views
from .web import Web

_options = Options()
_repair = Repair(_options)

addons = [
    _options,
    Keys(_options),
    _repair,
    Tally(),
    Views(_repair),
    Follower(_repair),
    Web(_repair),
    Commands(_repair),
]
