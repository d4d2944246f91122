"""Which error points at which fix.

Error texts drift, so a pattern has as few words as will do. It may be loose, because a fix is only taken if the request
really has its fault, and only kept if the server then accepts the request.
"""

from . import fields, history, reasoning, schemas, tools

# In the order in which they are applied.
FIXES = (*reasoning.FIRST, *tools.FIXES, *schemas.FIXES, *history.FIXES, *reasoning.LAST, *fields.FIXES)
