"""One small reply for each rule that a reply alone can show. `toolmend rules NAME` runs them."""

from . import markup, near_misses, replies

EXAMPLES = replies.EXAMPLES | near_misses.EXAMPLES | markup.EXAMPLES
