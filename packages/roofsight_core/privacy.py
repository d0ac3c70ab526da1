"""Keep third-party libraries from calling home or probing cloud metadata addresses."""

import os

_OFF = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CPL_AZURE_VM_API_ROOT_URL": "disabled",
    "CPL_GCE_SKIP": "YES",
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "PROJ_NETWORK": "OFF",
}
GDAL_OFFLINE = dict.fromkeys(("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY"), "disabled://offline")
"""Settings under which GDAL fails before it connects: no proxy is of that kind."""


def switch_off_telemetry() -> None:
    """Set each library's own switch, unless the user has set it on purpose."""
    for name, value in _OFF.items():
        os.environ.setdefault(name, value)
    # GDAL has no switch for this one, so it gets an address that nothing can fetch.
    if os.environ["AWS_EC2_METADATA_DISABLED"].lower() == "true":
        os.environ.setdefault("CPL_AWS_EC2_API_ROOT_URL", "disabled://metadata")
