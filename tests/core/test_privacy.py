import os

from roofsight_core.privacy import switch_off_telemetry


def test_gdal_cannot_ask_the_cloud_metadata_address_unless_the_user_allows_it(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    switch_off_telemetry()
    assert os.environ["CPL_AWS_EC2_API_ROOT_URL"].startswith("disabled:")
    assert "CPL_AWS_AUTODETECT_EC2" not in os.environ  # To GDAL, NO means "ask on any machine".
    monkeypatch.setattr(os, "environ", {"AWS_EC2_METADATA_DISABLED": "false"})
    switch_off_telemetry()
    assert "CPL_AWS_EC2_API_ROOT_URL" not in os.environ
