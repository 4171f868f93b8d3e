"""Wiring only: settings, URLs, the Celery app, the server and the command."""

import os

# Assigned, not defaulted: a shell set up for another Django project must not redirect us.
os.environ["DJANGO_SETTINGS_MODULE"] = "jurybox.settings"
# Jurybox has threads of its own, and BLAS's would only spin beside them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
