"""The only code that imports Ragas. That takes seconds, so import these modules when needed."""

import os

# Ragas reads this once, on import. Without it, it posts usage events.
os.environ["RAGAS_DO_NOT_TRACK"] = "true"
