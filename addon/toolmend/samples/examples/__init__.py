"""One small reply for each rule that a reply alone can show. `toolmend rules NAME` runs them."""

from . import markup, replies

EXAMPLES = replies.EXAMPLES | markup.EXAMPLES
