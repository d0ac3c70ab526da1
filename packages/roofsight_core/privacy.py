"""Keep third-party libraries from calling home or probing cloud metadata addresses."""

import os

_OFF = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CPL_AWS_AUTODETECT_EC2": "NO",
    "CPL_MACHINE_IS_GCE": "NO",
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "PROJ_NETWORK": "OFF",
}


def switch_off_telemetry() -> None:
    """Set each library's own switch, unless the user has set it on purpose."""
    for name, value in _OFF.items():
        os.environ.setdefault(name, value)
