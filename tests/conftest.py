import json
import os

from hypothesis import settings

# Seeded, so that a failure repeats; no deadline, because a first example may compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Without credentials, a cloud's library asks a metadata service. So a stray URL gets these, and a closed port.
_NOWHERE = "http://127.0.0.1:1"
_GOOGLE = {"gcs_base_url": _NOWHERE, "disable_oauth": True, "client_email": "", "private_key": "", "private_key_id": ""}
for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
    del os.environ[name]
os.environ |= {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_ENDPOINT_URL": _NOWHERE}
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(_GOOGLE)}
